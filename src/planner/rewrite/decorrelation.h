/*
 * decorrelation.h
 *	  Its declarations are in rewrites.h.
 */
#include "planner/rewrite/rewrites.h"
