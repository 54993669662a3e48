/*
 * plan_fields.h
 *	  Keeps a node's plan, which is a struct, in a form that core can copy and send to workers.
 *
 * The struct is copied as bytes, so a plain field needs no mention.  Each pointer in it must be
 * named as one of the fields below.  The packed form records them, so loading names none.
 */
#ifndef SKEWSALT_RUNTIME_PLAN_FIELDS_H
#define SKEWSALT_RUNTIME_PLAN_FIELDS_H

#include "nodes/extensible.h"

typedef enum PlanFieldKind
{
	FIELD_NONE,
	FIELD_NODE,	 /* arrives as it was stored */
	FIELD_EXPR,	 /* goes in custom_exprs, so setrefs.c makes it refer to the scan tuple */
	FIELD_ARRAY, /* of structs without pointers */
} PlanFieldKind;

typedef struct PlanField
{
	PlanFieldKind kind;
	const void *address;
	Size array_size;
} PlanField;

#define NODE_FIELD(field) ((PlanField){FIELD_NODE, &(field)})
#define EXPR_FIELD(field) ((PlanField){FIELD_EXPR, &(field)})
#define ARRAY_FIELD(field, count) ((PlanField){FIELD_ARRAY, &(field), (count) * sizeof(*(field))})
#define NO_FIELDS ((PlanField){FIELD_NONE})

/* Gives a custom_private, which a path may hold until there is a scan.  It takes no EXPR_FIELD. */
#define pack_plan(plan, ...)                                                                       \
	pack_plan_fields(plan, sizeof(*(plan)), (PlanField[]){__VA_ARGS__, NO_FIELDS}, NULL)

#define store_plan(scan, plan, ...)                                                                \
	((scan)->custom_private = pack_plan_fields(                                                    \
		 plan, sizeof(*(plan)), (PlanField[]){__VA_ARGS__, NO_FIELDS}, &(scan)->custom_exprs))

#define load_plan(type, scan)                                                                      \
	(*(type *) load_plan_fields((const CustomScan *) (scan), sizeof(type)))

extern List *pack_plan_fields(const void *plan, Size size, const PlanField *fields, List **exprs);
extern void *load_plan_fields(const CustomScan *scan, Size size);

#endif
