/*
 * statement.c
 *	  What is known about the statement that is being planned, and who follows its planning.
 */
#include "postgres.h"

#include "optimizer/cost.h"

#include "planner/context/statement.h"
#include "settings.h"

typedef struct FormState
{
	const void *key;
	struct FormState *next;
	/* The memory follows. */
} FormState;

Statement *current_statement = NULL;
planner_hook_type next_planner;

Form *
begin_form(Query *query)
{
	Statement *statement = current_statement;
	Form *form = statement->form = palloc0(sizeof(Form));

	form->plan =
		next_planner(query, statement->source, statement->cursor_options, statement->params);
	return form;
}

void *
client_state(const PlannerClient *client)
{
	for (int i = 0; i < current_statement->nclients; i++)
	{
		if (current_statement->clients[i] == client)
			return current_statement->client_states[i];
	}
	return NULL;
}

void *
form_state(const void *key, Size size)
{
	Form *form = current_statement->form;
	FormState *state = form->states;

	while (state != NULL && state->key != key)
		state = state->next;
	if (state == NULL)
	{
		state =
			MemoryContextAllocZero(current_statement->context, MAXALIGN(sizeof(FormState)) + size);
		*state = (FormState){key, form->states};
		form->states = state;
	}
	return (char *) state + MAXALIGN(sizeof(FormState));
}

bool
table_fact(PlannerInfo *root, const RelOptInfo *rel, TableFact fact,
		   bool (*test)(PlannerInfo *, const RelOptInfo *))
{
	/* The array has its final size before any path is made.  0 stands for untested. */
	int8 *facts =
		form_state(&root->simple_rel_array, (Size) root->simple_rel_array_size * NTABLE_FACTS);
	int8 *known = &facts[rel->relid * NTABLE_FACTS + fact];

	if (*known == 0)
		*known = test(root, rel) ? 1 : -1;
	return *known > 0;
}

PathOptions
get_path_options(PlannerInfo *root, RelOptInfo *outer_rel, RelOptInfo *inner_rel)
{
	PathOptions options = {.forbidden = current_statement->pass_refusal,
						   .required = skewsalt_force,
						   .distribution = DISTRIBUTION_AUTO,
						   .max_workers = max_parallel_workers_per_gather};

	NOTIFY_CLIENTS(adjust_options, root, outer_rel, inner_rel, &options);

	/* This is how pg_hint_plan rules out a join's method, or its place in the join order. */
	if (inner_rel && current_statement->began_with_hash_joins && !enable_hashjoin &&
		!options.required && !options.forbidden)
		options.forbidden = REFUSAL_HINT;
	return options;
}

void
report_verdict(const Verdict *verdict)
{
	static const char *const rule_names[] = {
		[RULE_HOT_PRODUCT] = "hot product",
		[RULE_STALE_INPUT] = "stale input",
		[RULE_UNBOUNDED_INPUT] = "unbounded input",
		[RULE_EARLY_STOP] = "early stop",
		[RULE_TIE] = "tie",
		[RULE_REQUIRED] = "required",
		[RULE_PRUNED_LOOP] = "pruned loop",
		[RULE_SHORT_LOOP] = "short loop",
		[RULE_RERUNS] = "reruns",
		[RULE_STREAMING] = "streaming",
	};

	Assert(verdict->rule < lengthof(rule_names));
	if (verdict->rule != RULE_COST)
		ereport(DEBUG1, errmsg_internal("skewsalt decided by rule: %s", rule_names[verdict->rule]),
				errdetail_internal("Its path costs %.2f, and core's %.2f.", verdict->cost,
								   verdict->rival_cost));
	NOTIFY_CLIENTS(note_verdict, verdict);
}
