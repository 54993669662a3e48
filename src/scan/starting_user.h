/*
 * starting_user.h
 *	  Lets an expression that is compiled late have the privileges with which its plan was started.
 *
 * Core checks the right to call a function once, as it starts a plan.  A cursor may then be read by
 * another role, as when a SECURITY DEFINER function returns it.
 */
#ifndef SKEWSALT_SCAN_STARTING_USER_H
#define SKEWSALT_SCAN_STARTING_USER_H

#include "miscadmin.h"

/* Returns the user to switch back to before anything is evaluated.  An abort does that itself. */
static inline Oid
switch_user(Oid user)
{
	Oid previous;
	int restrictions;

	GetUserIdAndSecContext(&previous, &restrictions);
	SetUserIdAndSecContext(user, restrictions);
	return previous;
}

#endif
