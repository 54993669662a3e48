/*
 * settings.h
 *	  The skewsalt.* parameters.  docs/settings.md describes them for users.
 */
#ifndef SKEWSALT_SETTINGS_H
#define SKEWSALT_SETTINGS_H

/* The most salt values that one key can have. */
#define MAX_SALT_BUCKETS 1024

extern bool skewsalt_enabled;
extern bool skewsalt_force;
extern bool skewsalt_adaptive;
extern double skewsalt_hot_threshold;
extern int skewsalt_salt_buckets;
extern double skewsalt_split_factor;
extern int skewsalt_split_min_size;
extern int skewsalt_max_shared_memory;
extern int skewsalt_debug_turn_rows;
extern int skewsalt_min_scan_rows;
extern int skewsalt_debug_loop_rows;
extern bool skewsalt_debug_reduce;

extern bool skewsalt_enable_aggregate;
extern bool skewsalt_enable_join;
extern bool skewsalt_enable_reduce;
extern bool skewsalt_enable_window;
extern bool skewsalt_enable_sort;
extern bool skewsalt_enable_subquery;
extern bool skewsalt_enable_scan;
extern bool skewsalt_enable_keyed_scan;
extern bool skewsalt_enable_early_stop;
extern bool skewsalt_enable_estimates;

typedef struct QueryIds
{
	int count;
	int64 ids[FLEXIBLE_ARRAY_MEMBER];
} QueryIds;

extern const QueryIds *skewsalt_excluded_queries; /* NULL if there are none */
extern double skewsalt_control_rate;
extern bool skewsalt_track_statements;
extern int skewsalt_max_statements;

extern void define_settings(void);

#endif
