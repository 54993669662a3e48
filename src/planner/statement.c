/*
 * statement.c
 *	  What is known about the statement that is being planned, and who follows its planning.
 */
#include "postgres.h"

#include "optimizer/cost.h"

#include "planner/statement.h"
#include "settings.h"

typedef struct FormState
{
	const void *key;
	void *memory;
} FormState;

Statement *current_statement = NULL;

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
	MemoryContext caller;
	FormState *state;
	ListCell *cell;

	foreach(cell, form->states)
	{
		state = lfirst(cell);
		if (state->key == key)
			return state->memory;
	}

	caller = MemoryContextSwitchTo(current_statement->context);
	state = palloc(sizeof(FormState));
	*state = (FormState){.key = key, .memory = palloc0(size)};
	form->states = lappend(form->states, state);
	MemoryContextSwitchTo(caller);
	return state->memory;
}

PathOptions
get_path_options(PlannerInfo *root, RelOptInfo *outer_rel, RelOptInfo *inner_rel)
{
	PathOptions options = {.forbidden = current_statement->node_refusal,
						   .required = skewsalt_force,
						   .distribution = DISTRIBUTION_AUTO,
						   .max_workers = max_parallel_workers_per_gather};

	NOTIFY_CLIENTS(adjust_options, root, outer_rel, inner_rel, &options);
	return options;
}

void
report_verdict(const Verdict *verdict)
{
	NOTIFY_CLIENTS(note_verdict, verdict);
}
