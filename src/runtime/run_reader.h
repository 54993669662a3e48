/*
 * run_reader.h
 *	  Reads a run of an exchange's rows, and cuts runs into shorter ones.
 */
#ifndef SKEWSALT_RUNTIME_RUN_READER_H
#define SKEWSALT_RUNTIME_RUN_READER_H

#include "runtime/exchange.h"

typedef struct RunReader
{
	Store *store;
	const RowLayout *layout;
	Run rest;		/* what lies past the current chunk */
	char *next_row; /* of the current chunk */
	uint64 chunk_rows_left;

	char *buffer;
	Size buffer_size;
	Size batch_bytes;
	Size opened_bytes;	/* of the chunks that the current rows are in */
	bool has_read_file; /* if not, the current rows' values last as long as the store */

	char *stored[BATCH_ROWS]; /* the rows last read */
	Batch *batch;
} RunReader;

extern RunReader *run_reader_create(const RowLayout *layout);
extern void run_reader_start(RunReader *reader, Store *store, Run run);

/* Returns the next rows, whose addresses are in stored[], or NULL at the end. */
extern Batch *run_reader_next(RunReader *reader);

/*
 * Removes and returns the first rows of a run: at most max_rows, from at most max_bytes of chunks.
 * It returns at least one row.
 */
extern Run run_cut(Store *store, Run *run, uint64 max_rows, Size max_bytes);

#endif
