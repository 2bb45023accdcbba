/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The file "term" in a state directory tells the server's present state from a stale
 * one. Its number rises each time that a machine begins or ends serving from there,
 * so whoever has seen a higher one knows this state for old. It also has the
 * directory's own identity, which no copy or replica shares.
 */
#ifndef RBDMA_LIB_TERM_H
#define RBDMA_LIB_TERM_H

#include "lib/config/ini.h"

struct term {
	uint64_t number; /* 0 if there is no such file */
	const char *identity; /* "" if the filesystem gives none */
	const char *dataset; /* of ZFS, that the directory was in; or "" */
	struct ini ini;
};

#define DECLARE_TERM(name) struct term name __cleanup(term_free) = {}

/* It is no error if there is no file. */
int term_load(struct term *term, const char *dir);
void term_free(struct term *term);
/* Fails with ESTALE if @dir is not the directory in which @term was stored. */
int term_check_original(const struct term *term, const char *dir);
/* The same for the term that @dir holds. */
int term_check_dir(const char *dir);
/* Stores the next term, which makes @dir the original. */
int term_raise(struct term *term, const char *dir);
/*
 * The same for an admin's order, with a term that is at least the time in milliseconds.
 * So a replica that is promoted outranks its original, also if that is a pair which
 * comes back by itself and raises its own term.
 */
int term_leap(struct term *term, const char *dir);

#endif /* RBDMA_LIB_TERM_H */
