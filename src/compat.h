/*
 * compat.h
 *	  Every difference between the supported major versions, and an idiom that all of them lack.
 */
#ifndef SKEWSALT_COMPAT_H
#define SKEWSALT_COMPAT_H

#if PG_VERSION_NUM < 150000 || PG_VERSION_NUM >= 190000
#error "skewsalt supports PostgreSQL 15 to 18"
#endif

#if SIZEOF_VOID_P != 8 || !defined(HAVE_INT128)
#error "skewsalt needs a 64-bit platform and a compiler with 128-bit integers"
#endif

#if PG_VERSION_NUM >= 160000
#include "nodes/queryjumble.h"
#include "varatt.h"
#else
#include "utils/queryjumble.h"
#endif
#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#endif

#if PG_VERSION_NUM >= 160000
#define tuples_returned_count(rel) ((rel)->pgstat_info->counts.tuples_returned)
#define tuples_fetched_count(rel) ((rel)->pgstat_info->counts.tuples_fetched)
#define function_aclcheck(oid, role, mode) object_aclcheck(ProcedureRelationId, oid, role, mode)
#define grouping_clauses(root) ((root)->processed_groupClause)
#define distinct_clauses(root) ((root)->processed_distinctClause)
#define is_presorted(aggref) ((aggref)->aggpresorted)
#define clear_presorted(aggref) ((aggref)->aggpresorted = false)
#else
#define tuples_returned_count(rel) ((rel)->pgstat_info->t_counts.t_tuples_returned)
#define tuples_fetched_count(rel) ((rel)->pgstat_info->t_counts.t_tuples_fetched)
#define function_aclcheck(oid, role, mode) pg_proc_aclcheck(oid, role, mode)
#define grouping_clauses(root) ((root)->parse->groupClause)
#define distinct_clauses(root) ((root)->parse->distinctClause)
#define is_presorted(aggref) false
#define clear_presorted(aggref) ((void) 0)
#define JOIN_RIGHT_ANTI ((JoinType) 20) /* only our joins have it */
#define ExecAggCopyTransValue ExecAggTransReparent
#endif

#if PG_VERSION_NUM >= 180000
#define bitmap_page_needs_recheck(node) ((node)->recheck)
#define bitmap_pages_read(node) ((node)->stats.exact_pages)
#define pathkey_direction(key) ((key)->pk_cmptype)
#define begin_index_scan(table, index, snapshot, nkeys)                                            \
	index_beginscan(table, index, snapshot, NULL, nkeys, 0)
#define inherit_disabled_nodes(path, input) ((path)->disabled_nodes += (input)->disabled_nodes)
#define is_disabled_path(path) ((path)->disabled_nodes > 0)
#define disabled_plan_nodes(plan) ((plan)->disabled_nodes)
#define explain_qualifies_names(es) ((es)->rtable_size > 1 || (es)->verbose)
#else
#define bitmap_page_needs_recheck(node) ((node)->tbmres->recheck)
#define bitmap_pages_read(node) ((node)->exact_pages)
#define pathkey_direction(key) ((key)->pk_strategy)
#define JOIN_RIGHT_SEMI ((JoinType) 21) /* only our joins have it */
#define begin_index_scan(table, index, snapshot, nkeys)                                            \
	index_beginscan(table, index, snapshot, nkeys, 0)
#define inherit_disabled_nodes(path, input) ((void) 0)
#define is_disabled_path(path) false
#define disabled_plan_nodes(plan) 0
#define explain_qualifies_names(es) (list_length((es)->rtable) > 1 || (es)->verbose)
#endif

#if PG_VERSION_NUM >= 180000
#define run_executor_to_end(query) ExecutorRun(query, ForwardScanDirection, 0)
#define EXECUTE_ONCE_PARAMETER
#define EXECUTE_ONCE_ARGUMENT
#define SET_OPERATION_INPUT_OFFSETS offsetof(SetOpPath, leftpath), offsetof(SetOpPath, rightpath)
#else
#define run_executor_to_end(query) ExecutorRun(query, ForwardScanDirection, 0, true)
#define EXECUTE_ONCE_PARAMETER , bool execute_once
#define EXECUTE_ONCE_ARGUMENT , execute_once
#define SET_OPERATION_INPUT_OFFSETS offsetof(SetOpPath, subpath)
#endif

/* From 17, a heap scan can be given a page that its caller has pinned. */
#define CAN_LIST_VISIBLE_TUPLES (PG_VERSION_NUM >= 170000)
#if PG_VERSION_NUM >= 170000
#define list_visible_tuples(scan)                                                                  \
	((scan)->rs_prefetch_block = (scan)->rs_cblock, heap_prepare_pagescan(&(scan)->rs_base))
#define read_recent_buffer(table, block, buffer)                                                   \
	ReadRecentBuffer((table)->rd_locator, MAIN_FORKNUM, block, buffer)
#else
#define list_visible_tuples(scan) ((void) 0)
#define read_recent_buffer(table, block, buffer) false
#endif
#if PG_VERSION_NUM >= 180000
#define count_io_hit() pgstat_count_io_op(IOOBJECT_RELATION, IOCONTEXT_NORMAL, IOOP_HIT, 1, 0)
#elif PG_VERSION_NUM >= 160000
#define count_io_hit() pgstat_count_io_op(IOOBJECT_RELATION, IOCONTEXT_NORMAL, IOOP_HIT)
#else
#define count_io_hit() ((void) 0)
#endif

/* The columns that any of a table's indexes reads. */
#if PG_VERSION_NUM >= 160000
#define indexed_columns(table)                                                                     \
	bms_union(RelationGetIndexAttrBitmap(table, INDEX_ATTR_BITMAP_HOT_BLOCKING),                   \
			  RelationGetIndexAttrBitmap(table, INDEX_ATTR_BITMAP_SUMMARIZED))
#else
#define indexed_columns(table) RelationGetIndexAttrBitmap(table, INDEX_ATTR_BITMAP_ALL)
#endif

/* Before 17, pg_stat_activity shows every extension's waits as "Extension". */
#if PG_VERSION_NUM >= 170000
#define named_wait_event(name) WaitEventExtensionNew(name)
#else
#define named_wait_event(name) PG_WAIT_EXTENSION
#endif

/* Whether strings sort as memcmp() would have them.  Needs utils/pg_locale.h. */
#if PG_VERSION_NUM >= 180000
#define collation_sorts_bytes(collation) (pg_newlocale_from_collation(collation)->collate_is_c)
#else
#define collation_sorts_bytes(collation) lc_collate_is_c(collation)
#endif

/*
 * The conditions after whose first failure a WindowAggPath skips the rest of a partition.  From 17
 * a WindowFunc has a note of each.
 */
#if PG_VERSION_NUM >= 170000
#define run_conditions(path) ((path)->runCondition)
#define is_run_condition_note(node) IsA(node, WindowFuncRunCondition)
#else
#define run_conditions(path) ((path)->winclause->runCondition)
#define is_run_condition_note(node) false
#endif

/* What a setting's check hook hands to its assign hook.  NULL if memory is short. */
#if PG_VERSION_NUM >= 160000
#define alloc_guc_extra(size) guc_malloc(LOG, size)
#else
#define alloc_guc_extra(size) malloc(size)
#endif

#if PG_VERSION_NUM >= 160000
#define all_query_relids(root) ((root)->all_query_rels)
#define mark_nullable_by(var, join) ((var)->varnullingrels = bms_make_singleton(join))
#else
#define all_query_relids(root) ((root)->all_baserels)
#define mark_nullable_by(var, join) ((void) 0)
#endif

#if PG_VERSION_NUM >= 170000
#define plan_subquery(glob, query, parent) subquery_planner(glob, query, parent, false, 0, NULL)
#define remember_subplan_path(glob, path) ((glob)->subpaths = lappend((glob)->subpaths, path))
#else
#define plan_subquery(glob, query, parent) subquery_planner(glob, query, parent, false, 0)
#define remember_subplan_path(glob, path) ((void) 0)
#endif

/* What the operator, or its negator, stands for in the ordered operator families. */
#if PG_VERSION_NUM >= 180000
#define btree_meanings(opno) get_op_index_interpretation(opno)
#else
#define btree_meanings(opno) get_op_btree_interpretation(opno)
#endif

/* False if the abbreviation stands for a zone that does not exist. */
#if PG_VERSION_NUM >= 160000
#define decode_zone_abbreviation(name, type, offset, rules)                                        \
	(DecodeTimezoneAbbrev(0, name, type, offset, rules, &(DateTimeErrorExtra){0}) == 0)
#else
#define decode_zone_abbreviation(name, type, offset, rules)                                        \
	(*(type) = DecodeTimezoneAbbrev(0, name, offset, rules), true)
#endif

/* From 17, REFRESH and other maintenance commands search only the system's schema. */
#if PG_VERSION_NUM < 170000
#define RestrictSearchPath() ((void) 0)
#endif

#define CORE_HIDES_CONSTANT_JOINS (PG_VERSION_NUM < 170000)

/* The table or view that a rewritten range table entry stands for, or InvalidOid. */
#if PG_VERSION_NUM >= 160000
#define table_or_view_of(rte) ((rte)->relid)
#else
#define table_or_view_of(rte)                                                                      \
	((rte)->rtekind == RTE_SUBQUERY && (rte)->subquery->rtable != NIL &&                           \
			 rt_fetch(1, (rte)->subquery->rtable)->relkind == RELKIND_VIEW ?                       \
		 rt_fetch(1, (rte)->subquery->rtable)->relid :                                             \
		 (rte)->relid)
#endif

/* From 18, a grouped query's output refers to its grouping expressions through a Var. */
#if PG_VERSION_NUM >= 180000
#define ungrouped_expr(query, expr)                                                                \
	((query)->hasGroupRTE ? flatten_group_exprs(NULL, query, (Node *) (expr)) : (Node *) (expr))
#define before_grouping(root, expr)                                                                \
	((root)->parse->hasGroupRTE ?                                                                  \
		 remove_nulling_relids(expr, bms_make_singleton((root)->group_rtindex), NULL) :            \
		 (Node *) (expr))
#define is_group_entry(entry) ((entry)->rtekind == RTE_GROUP)
#define forget_group_entry(query) ((query)->hasGroupRTE = false)
#define expand_rte_columns(rte, rtindex, vars)                                                     \
	expandRTE(rte, rtindex, 0, VAR_RETURNING_DEFAULT, -1, true, NULL, vars)
#else
#define ungrouped_expr(query, expr) ((Node *) (expr))
#define before_grouping(root, expr) ((Node *) (expr))
#define is_group_entry(entry) false
#define forget_group_entry(query) ((void) 0)
#define expand_rte_columns(rte, rtindex, vars) expandRTE(rte, rtindex, 0, -1, true, NULL, vars)
#endif

/* From 16, a plan lists its privilege checks apart from its range table. */
#if PG_VERSION_NUM >= 160000
#define has_privilege_check(entry) ((entry)->perminfoindex != 0)
#define append_range_table(plan, other)                                                            \
	CombineRangeTables(&(plan)->rtable, &(plan)->permInfos, (other)->rtable, (other)->permInfos)
#else
#define has_privilege_check(entry) ((entry)->requiredPerms != 0)
#define append_range_table(plan, other)                                                            \
	((plan)->rtable = list_concat((plan)->rtable, (other)->rtable))
#endif

/* Loops that declare their variable.  The outer "for" runs once, only to give it a scope. */
#if PG_VERSION_NUM < 170000
/* NOLINTBEGIN(bugprone-macro-parentheses): a declaration cannot be parenthesized */
#define foreach_as(type, var, list, element)                                                       \
	for (type var = 0, *var##__once = &var; var##__once; var##__once = NULL)                       \
		for (ForEachState var##__state = {(list), 0};                                              \
			 var##__state.i < list_length(var##__state.l) && ((var = (element)), true);            \
			 var##__state.i++)
/* NOLINTEND(bugprone-macro-parentheses) */
#define foreach_ptr(type, var, list)                                                               \
	foreach_as(typeof(type *), var, list, list_nth(var##__state.l, var##__state.i))
#define foreach_node(type, var, list)                                                              \
	foreach_as(typeof(type *), var, list, list_nth_node(type, var##__state.l, var##__state.i))
#define foreach_int(var, list)                                                                     \
	foreach_as(int, var, list, list_nth_int(var##__state.l, var##__state.i))
#define foreach_oid(var, list)                                                                     \
	foreach_as(Oid, var, list, list_nth_oid(var##__state.l, var##__state.i))
#endif

/* A copy of a struct, which may be a compound literal, in the current memory context. */
#define palloc_copy(...) memcpy(palloc(sizeof(__VA_ARGS__)), &(__VA_ARGS__), sizeof(__VA_ARGS__))

#endif
