/*
 * client.h
 *	  Brings hints into the planner, as a client of its driver.
 */
#ifndef SKEWSALT_HINTS_CLIENT_H
#define SKEWSALT_HINTS_CLIENT_H

#include "planner/context/statement.h"

extern const PlannerClient hints_client;

#endif
