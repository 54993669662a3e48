/*
 * value_sample.h
 *	  A fair sample of the distinct values of hot groups, from which a ranking chooses its ranges.
 */
#ifndef SKEWSALT_AGGREGATE_PARTS_VALUE_SAMPLE_H
#define SKEWSALT_AGGREGATE_PARTS_VALUE_SAMPLE_H

#define VALUE_SAMPLE_SIZE 4096

/* The values are not null, and last only until the first rows have been added. */
typedef struct ValueSample
{
	Datum *values;
	int count;
} ValueSample;

#endif
