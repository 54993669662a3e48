/*
 * jsonb.c
 *	  Kernels for the fields of a jsonb object.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/jsonb.h"

#include "batch/decimal.h"
#include "kernels/family.h"

/* Room to align the contents of a value that has a short header. */
typedef struct AlignedCopy
{
	uint32 words[(VARATT_SHORT_MAX + 1) / sizeof(uint32)];
} AlignedCopy;

/* Returns NULL for a value that is toasted, or is not an object. */
static inline JsonbContainer *
read_object(Datum value, AlignedCopy *copy)
{
	JsonbContainer *container = (JsonbContainer *) copy->words;
	Bytes bytes;

	if (!read_bytes(value, &bytes))
		return NULL;
	if (VARATT_IS_1B(DatumGetPointer(value)))
		memcpy(copy->words, bytes.start, bytes.length);
	else
		container = &((Jsonb *) DatumGetPointer(value))->root;
	return JsonContainerIsObject(container) ? container : NULL;
}

/* A scalar by itself is stored as an array of one, with a flag. */
static bool
return_scalar(const KernelCall *call, JEntry type, const void *contents, uint32 length,
			  Datum *result)
{
	uint32 header[] = {JB_FARRAY | JB_FSCALAR | 1, type | JENTRY_HAS_OFF | length};
	char *root = allocate_varlena(call, sizeof(header) + length, result);

	if (root == NULL)
		return false;
	memcpy(root, header, sizeof(header));
	copy_bytes(root + sizeof(header), contents, length);
	return true;
}

static inline bool
return_as_jsonb(const KernelCall *call, const JsonbValue *field, Datum *result)
{
	switch (field->type)
	{
		case jbvString:
			return return_scalar(call, JENTRY_ISSTRING, field->val.string.val,
								 field->val.string.len, result);
		case jbvNumeric:
			return return_scalar(call, JENTRY_ISNUMERIC, field->val.numeric,
								 VARSIZE_ANY(field->val.numeric), result);
		case jbvBool:
			return return_scalar(
				call, field->val.boolean ? JENTRY_ISBOOL_TRUE : JENTRY_ISBOOL_FALSE, "", 0, result);
		case jbvNull:
			return return_scalar(call, JENTRY_ISNULL, "", 0, result);
		default:
			return return_bytes(call, (const char *) field->val.binary.data, field->val.binary.len,
								result);
	}
}

static bool
return_number_as_text(const KernelCall *call, Datum numeric, Datum *result)
{
	Datum packed = decimal_pack(numeric);
	Decimal number = decimal_fields(packed);
	uint64 digits = number.units < 0 ? -number.units : number.units;
	char text[MAXINT8LEN + 2];
	char *start = text + sizeof(text);

	if (!decimal_is_packed(packed) || number.places != number.scale)
		return false;
	for (int place = number.places; place >= 0 || digits != 0; place--, digits /= 10)
	{
		if (place == 0 && number.places > 0)
			*--start = '.';
		*--start = (char) ('0' + digits % 10);
	}
	if (number.units < 0)
		*--start = '-';
	return return_bytes(call, start, text + sizeof(text) - start, result);
}

static inline bool
return_as_text(const KernelCall *call, const JsonbValue *field, Datum *result)
{
	switch (field->type)
	{
		case jbvString:
			return return_bytes(call, field->val.string.val, field->val.string.len, result);
		case jbvNumeric:
			return return_number_as_text(call, PointerGetDatum(field->val.numeric), result);
		case jbvBool:
			return field->val.boolean ? return_bytes(call, "true", 4, result) :
										return_bytes(call, "false", 5, result);
		case jbvNull:
			return return_null(call, result);
		default:
			return false;
	}
}

typedef enum FieldVariant
{
	FIELD_AS_JSONB,
	FIELD_AS_TEXT,
	FIELD_EXISTS
} FieldVariant;

ROW_KERNEL(object_field)
{
	AlignedCopy copy;
	JsonbContainer *object = read_object(a, &copy);
	JsonbValue field;
	Bytes key;
	bool found;

	if (object == NULL || !read_bytes(b, &key))
		return false;
	found = getKeyJsonValueFromContainer(object, key.start, key.length, &field) != NULL;
	*result = BoolGetDatum(found);
	if (call->variant == FIELD_EXISTS)
		return true;
	if (!found)
		return return_null(call, result);
	return call->variant == FIELD_AS_TEXT ? return_as_text(call, &field, result) :
											return_as_jsonb(call, &field, result);
}

const Kernel jsonb_kernels[] = {{F_JSONB_OBJECT_FIELD, object_field, FIELD_AS_JSONB},
								{F_JSONB_OBJECT_FIELD_TEXT, object_field, FIELD_AS_TEXT},
								{F_JSONB_EXISTS, object_field, FIELD_EXISTS},
								{0}};
