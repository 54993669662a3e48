/*
 * compat.h
 *	  Every difference between the supported major versions.
 */
#ifndef SKEWSALT_COMPAT_H
#define SKEWSALT_COMPAT_H

#if PG_VERSION_NUM < 150000 || PG_VERSION_NUM >= 190000
#error "skewsalt supports PostgreSQL 15 to 18"
#endif

#if PG_VERSION_NUM >= 180000
#define run_executor_to_end(query) ExecutorRun(query, ForwardScanDirection, 0)
#define set_operation_inputs(path) list_make2((path)->leftpath, (path)->rightpath)
#else
#define run_executor_to_end(query) ExecutorRun(query, ForwardScanDirection, 0, true)
#define set_operation_inputs(path) list_make1((path)->subpath)
#endif

#endif
