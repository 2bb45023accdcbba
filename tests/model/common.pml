/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What both models share. A hidden byte with a name in capitals is a setting:
 * it is fixed before the first step, so one verifier serves every search.
 */

hidden byte PROMISE_1 = 1, PROMISE_2 = 1, PROMISE_3 = 1, PROMISE_4 = 1;
hidden byte PROMISE_5 = 1, PROMISE_6 = 1;

#define promise(n, kept) assert(!PROMISE_##n || (kept))

#ifndef CONFIGURE
#ifdef SWITCH
#define CONFIGURE SWITCH = 1
#else
#define CONFIGURE skip
#endif
#endif

/*
 * Marks an outcome that a search has to meet. A search that never gets there
 * has not tested what it was meant to.
 */
#ifndef REACHED
#define REACHED(name) skip
#endif

#define when(cond, action) if :: (cond) -> action :: else fi

/* The skip gives the loop's exit a place inside the d_step. */
#define each(v, n, action) for (v : 0 .. (n) - 1) { action }; skip
