/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The data path of one disk: generations, retry, cache id, replay, flush, FUA
 * and commits, against promises 1 to 3. See Documentation/model.rst.
 *
 * Each d_step is one event. The value of a write is a bit of its own, so that
 * a set of values is a mask.
 */
#include "common.pml"

/*
 * The bounds of a search. Reads and flushes are unlimited, but only one of each
 * is in flight at a time.
 */
hidden byte BLOCKS = 1, WRITES = 2, FAULTS = 2;
hidden byte READS = 1, FUAS = 1, LOG_FULL, DETECT;

/* The kinds of fault that a search may inject. */
hidden byte CUTS = 1, POWER_CUTS = 1, BAD_FLUSHES = 1, UNMAPS, REBOOTS;
hidden byte FAIL_AFTER = 1;

/* Each switch takes one rule out, to show that a promise needs it. */
hidden byte NO_DRAIN, NO_GENERATION_CHECK, NO_SETTLE;
hidden byte NO_LASTING_NEXUS, NO_CLOSE_OLD_QUEUES, NO_SERIAL_WRITES;
hidden byte NO_REPLAY, NO_QUIET_REPLAY, NO_LATE_ADOPT;
hidden byte NO_NEW_ID, NO_STOP_ON_NEW_ID, NO_STALE_AT_END, NO_HOLD_READS;
hidden byte NO_SINGLE_FLUSH, NO_FRESH_FLUSH, NO_FLUSH_MARK;
hidden byte NO_TRIM, NO_TRIM_AT_ACK, NO_FUA_WHEN_FULL, NO_SETTLE_TO_FAIL;

/*
 * The other way to do FUA: pass it to the device, draw a new id if it fails,
 * and hold a flush's answer until the FUA writes beside it have ended.
 */
hidden byte DEVICE_FUA;

/*
 * The device is a zvol. Its flushes and FUA writes run side by side, since one
 * that fails drops nothing, and a commit may stand in for either. With
 * IGNORES_FLUSHES, only a commit makes anything durable.
 */
hidden byte ZVOL, IGNORES_FLUSHES;
hidden byte NO_OPEN_TXG, NO_BIRTH_CHECK, NO_TICKET, NO_COMMIT_ONLY;
hidden byte NO_LOSSLESS_FLUSH;

#define SLOTS 2			/* requests of the guest at one time */
#define REPLAY_SLOT SLOTS		/* the slot that replay uses */
#define LIVE_TRIES (SLOTS + 1)
#define TRIES (LIVE_TRIES + 2)	/* the others are orphans */

mtype:op = { READ, WRITE, FUA, UNLOGGED, FLUSH, REPLAY };
mtype:stage = { WIRE, DEVICE, LOWER_FLUSH, LOWER_OK, LOWER_BAD, WANTS_FLUSH,
		IN_FLUSH, HELD, WANTS_COMMIT, TWO_TXGS, ONE_TXG, COMMITTED,
		OK, STALE, ERROR };
mtype:host = { LIVE, SETTLING, ATTACHING, REPLAYING, FAILED };
mtype:flush = { GOOD, BAD };

typedef Request {
	mtype:op op;
	byte block, value;
	byte covers;		/* of a flush: what it frees from the log */
	/*
	 * For the checker: the values that this request supersedes or must not
	 * return, and those that compete to be what a read returns.
	 */
	byte older, rivals;
}

/*
 * One attempt at a request. While requests[i] is in flight, tries[i] is its
 * attempt. The last two tries are orphans: attempts that the host has given up
 * with their queue, and that the server may still run.
 */
typedef Try {
	mtype:stage stage;
	mtype:op kind;
	byte at, data, gen, id;
	/* The index of its flush in flushes[]; whether the count has lost it. */
	bit flush_slot, forgotten;
	bit unflushed;		/* a read with RBDMA_F_UNFLUSHED */
}

/* The host. */
Request requests[LIVE_TRIES];
mtype:host state = LIVE;
byte generation = 1, host_id = 1, replay_id, replay_next;
byte logged[2];

/* The network. */
Try tries[TRIES];
byte attach, late_attach;	/* generations of attaches in flight */

/*
 * The server and its device. The nexus has the highest generation that it has
 * seen, and the one that may run, which is 0 while it is stopped.
 */
byte highest = 1, may_run = 1, cache_id = 1;
bool draining;
mtype:flush flushes[2];
byte cache[2], medium[2];

/*
 * The transaction group that ZFS has closed and not yet committed, or zeroes.
 * ZFS lists the next one a moment after it has let writes into it.
 */
byte closed_txg[2];
bool row_missing;

/*
 * The checker's state. It knows only what the guest has seen. Each variable is
 * a set of values.
 */
byte written[2];
byte acked, failed;
byte overwritten;		/* no later read may return these */
byte flushed_over;		/* the medium may not hold these */
byte banned;			/* no attempt at these may land */

byte writes, faults;
hidden byte j, k, data_read;

#define R requests[i]
#define T tries[i]
#define is_write(o) (o == WRITE || o == FUA || o == UNLOGGED)
#define in_flight(n) (tries[n].stage != 0)
#define answered(n) (tries[n].stage == OK || tries[n].stage == STALE || \
		     tries[n].stage == ERROR)
#define any_try(p) (p(0) || p(1) || p(2) || p(3) || p(4))
#define counted(n) (in_flight(n) && tries[n].stage != WIRE && !answered(n) && \
		    !tries[n].forgotten)
#define waits_for_flush(n) (tries[n].stage == WANTS_FLUSH)
#define awaits_commit(n) (tries[n].stage == WANTS_COMMIT || \
			  tries[n].stage == TWO_TXGS || \
			  tries[n].stage == ONE_TXG || \
			  tries[n].stage == COMMITTED)
#define may_use_flush (!IGNORES_FLUSHES || NO_COMMIT_ONLY)
#define flush_drops (!ZVOL || NO_LOSSLESS_FLUSH)
#define fua_in_device(n) (tries[n].kind == FUA && counted(n) && \
			  tries[n].stage != HELD)
#define flushing (flushes[0] || flushes[1])
#define needs_orphan(n) (in_flight(n) && !answered(n))
#define free_orphans (2 - in_flight(3) - in_flight(4))
#define settled (!in_flight(0) && !in_flight(1))
#define has(o) (requests[0].op == o || requests[1].op == o)
#define may_send (state == LIVE || NO_QUIET_REPLAY && state == REPLAYING)
#define writing(n, b) (is_write(requests[n].op) && requests[n].block == b && \
		       in_flight(n))
#define may_write(b) (NO_SERIAL_WRITES || !writing(0, b) && !writing(1, b))
/*
 * The slots are alike, so only the first free one is filled. That spares the
 * search states that differ only in their order.
 */
#define may_submit (may_send && !R.op && (i == 0 || requests[0].op))
#define may_read (READS && may_submit && !has(READ))
#define may_submit_write(b) (may_submit && writes && b < BLOCKS && may_write(b))

inline check_medium()
{
	promise(2, !((medium[0] | medium[1]) & flushed_over))
}

inline persist()
{
	medium[0] = cache[0];
	medium[1] = cache[1];
	/* The intent log is replayed on top of whatever is committed. */
	when(closed_txg[0], closed_txg[0] = cache[0]; closed_txg[1] = cache[1]);
	check_medium()
}

inline drop(blocks)
{
	when(blocks & 1, cache[0] = medium[0]);
	when(blocks & 2, cache[1] = medium[1])
}

inline clear_try(n)
{
	tries[n].stage = 0; tries[n].kind = 0; tries[n].at = 0;
	tries[n].data = 0; tries[n].gen = 0; tries[n].id = 0;
	tries[n].flush_slot = 0; tries[n].forgotten = 0; tries[n].unflushed = 0
}

inline clear_request(n)
{
	requests[n].op = 0; requests[n].block = 0; requests[n].value = 0;
	requests[n].covers = 0; requests[n].older = 0; requests[n].rivals = 0
}

/* The server */

inline answer(n, result)
{
	data_read = (tries[n].kind == READ && result == OK -> tries[n].data : 0);
	clear_try(n);
	when(n < LIVE_TRIES, tries[n].stage = result; tries[n].data = data_read)
}

inline finish(n)
{
	if
	:: tries[n].id == cache_id || NO_STALE_AT_END -> answer(n, OK)
	:: else -> REACHED(stale_at_end); answer(n, STALE)
	fi
}

inline new_cache_id()
{
	when(!NO_NEW_ID, cache_id++; when(!NO_STOP_ON_NEW_ID, may_run = 0))
}

inline want_flush()
{
	T.stage = (NO_FRESH_FLUSH && flushes[0] -> IN_FLUSH : WANTS_FLUSH)
}

inline admit()
{
	if
	:: may_run && (T.gen == may_run || NO_GENERATION_CHECK) ->
		T.gen = 0;
		T.id = cache_id;
		if
		:: T.kind == FLUSH && !ZVOL -> want_flush()
		:: else -> T.stage = DEVICE
		fi
	:: else ->
		when(i >= LIVE_TRIES && may_run, REACHED(late_request_refused));
		answer(i, STALE)
	fi
}

inline land()
{
	promise(3, T.kind == REPLAY || !(T.data & banned));
	when(i >= LIVE_TRIES && draining, REACHED(attach_waited_for_write));
	cache[T.at] = T.data;
	if
	:: T.kind != FUA -> finish(i)
	:: T.kind == FUA && !DEVICE_FUA && !ZVOL -> want_flush()
	:: else -> T.stage = LOWER_FLUSH
	fi
}

/*
 * rbdmad takes a request, and looks which transaction group is open. While its
 * row is missing, the closed one passes for it. The birth time in the next row
 * shows that later, and rbdmad then waits for one more.
 */
inline look_at_txgs()
{
	when(row_missing, REACHED(row_was_missing));
	if
	:: !closed_txg[0] || NO_OPEN_TXG || row_missing && NO_BIRTH_CHECK ->
		T.stage = ONE_TXG
	:: else -> T.stage = TWO_TXGS
	fi
}

inline commit_txg()
{
	each(j, 2, medium[j] = closed_txg[j]; closed_txg[j] = 0);
	check_medium();
	each(j, TRIES, when(tries[j].stage == ONE_TXG, tries[j].stage = COMMITTED);
		       when(tries[j].stage == TWO_TXGS, tries[j].stage = ONE_TXG))
}

/* The ticket in rbdmad's answer keeps it from those that came later. */
inline commit_answered()
{
	REACHED(committed);
	when(NO_TICKET, each(j, TRIES, when(awaits_commit(j),
					    tries[j].stage = COMMITTED)));
	finish(i)
}

/*
 * A good flush makes the cache durable at its start. That is the least that a
 * device may do, since a flush need not cover writes that land while it runs.
 */
inline start_flush(outcome)
{
	k = (flushes[0] -> 1 : 0);
	flushes[k] = outcome;
	when(outcome == GOOD && !IGNORES_FLUSHES, persist());
	each(j, TRIES, when(waits_for_flush(j),
			    tries[j].stage = IN_FLUSH; tries[j].flush_slot = k))
}

inline end_flush(f)
{
	for (j : 0 .. TRIES - 1) {
		if
		:: tries[j].stage == IN_FLUSH && tries[j].flush_slot == f ->
			if
			:: flushes[f] == BAD && tries[j].id == cache_id ->
				answer(j, ERROR)
			:: flushes[f] == GOOD && DEVICE_FUA ->
				tries[j].stage = HELD
			:: else -> finish(j)
			fi
		:: else
		fi
	}
	when(flushes[f] == BAD, new_cache_id());
	flushes[f] = 0
}

inline attach_arrives(g)
{
	if
	:: g > highest ->
		highest = g;
		may_run = 0;
		draining = true
	:: else ->
		REACHED(old_attach_refused);
		when(state == ATTACHING && g == generation, state = SETTLING)
	fi;
	g = 0
}

inline power_cut(lost)
{
	faults--;
	when(state == REPLAYING, REACHED(power_cut_in_replay));
	drop(lost);
	closed_txg[0] = 0; closed_txg[1] = 0; row_missing = false;
	persist();
	each(j, TRIES, when(needs_orphan(j), answer(j, STALE)));
	flushes[0] = 0; flushes[1] = 0;
	highest = 0; may_run = 0; draining = false;
	attach = 0; late_attach = 0;
	cache_id++;
	when(state == ATTACHING, state = SETTLING)
}

/* The host */

inline send()
{
	T.stage = WIRE;
	T.kind = R.op;
	when(R.op == UNLOGGED, T.kind = (NO_FUA_WHEN_FULL -> WRITE : FUA));
	T.at = R.block;
	T.data = R.value;
	T.gen = generation;
	T.unflushed = R.op == READ &&
		      (logged[R.block] || DETECT && (logged[0] | logged[1]));
	when(R.op == FLUSH, R.covers = logged[0] | logged[1]);
	when(NO_TRIM_AT_ACK && is_write(R.op), logged[R.block] = 0)
}

inline submit_write(o, b)
{
	R.older = written[b] & ~(requests[0].value | requests[1].value);
	R.op = o;
	R.block = b;
	R.value = 2 << writes;
	writes--;
	written[b] = written[b] | R.value;
	send()
}

inline submit_read(b)
{
	R.op = READ;
	R.block = b;
	R.older = overwritten & written[b];
	R.rivals = acked & written[b];
	send()
}

inline complete()
{
	if
	:: R.op == READ ->
		promise(1, !(T.data & R.older));
		/*
		 * Concurrent writes may land in either order. Once a read has
		 * shown which one won, later reads have to agree.
		 */
		when(T.data & R.rivals,
		     overwritten = overwritten | (R.rivals & ~T.data))
	:: R.op == FLUSH ->
		flushed_over = flushed_over | R.older;
		when((logged[0] | logged[1]) & ~R.covers, REACHED(flush_kept_newer));
		each(j, 2, when(logged[j] & R.covers || NO_FLUSH_MARK,
				logged[j] = 0))
	:: R.op == REPLAY ->
		REACHED(replayed);
		when(R.block && logged[0], REACHED(replayed_two))
	:: else ->
		when(failed, REACHED(write_after_failed_write));
		acked = acked | R.value;
		overwritten = overwritten | R.older;
		banned = banned | R.value | failed;
		when(!NO_TRIM, logged[R.block] = 0);
		if
		:: R.op == WRITE -> logged[R.block] = R.value
		:: R.op == FUA -> REACHED(fua); flushed_over = flushed_over | R.older
		:: else -> REACHED(log_full)
		fi
	fi;
	acked = acked & ~overwritten;
	check_medium();
	clear_request(i)
}

inline fail(n)
{
	when(is_write(requests[n].op), failed = failed | requests[n].value);
	clear_request(n)
}

inline must_attach()
{
	when(state == LIVE || state == REPLAYING,
	     state = SETTLING; replay_id = 0; replay_next = 0)
}

/*
 * The host gives an attempt up. It becomes an orphan, which the server may
 * still run.
 */
inline abandon(n)
{
	if
	:: needs_orphan(n) ->
		k = LIVE_TRIES + in_flight(LIVE_TRIES);
		tries[k].stage = tries[n].stage; tries[k].kind = tries[n].kind;
		tries[k].at = tries[n].at; tries[k].data = tries[n].data;
		tries[k].gen = tries[n].gen; tries[k].id = tries[n].id;
		tries[k].flush_slot = tries[n].flush_slot;
		/* An orphaned read has no effect, so drop it. */
		when(tries[k].kind == READ, clear_try(k))
	:: else
	fi;
	clear_try(n)
}

inline abandon_attach()
{
	when(attach, late_attach = attach; attach = 0);
	state = SETTLING
}

/*
 * Restarts the numbering once no old generation or cache id is left anywhere,
 * so that states which differ only in their numbers count as one.
 */
inline renumber()
{
	generation = 1; highest = 1; may_run = 1;
	host_id = 1; cache_id = 1
}

inline attach_answered()
{
	if
	:: cache_id == host_id || !(logged[0] | logged[1]) || NO_REPLAY ->
		host_id = cache_id;
		state = LIVE;
		when(!any_try(in_flight) && !late_attach, renumber())
	:: else ->
		if
		:: DETECT -> REACHED(loss_detected); state = FAILED
		:: else ->
			replay_id = cache_id;
			when(NO_LATE_ADOPT, host_id = cache_id);
			state = REPLAYING
		fi
	fi
}

/*
 * The host loses its disk. The next map is a new disk, which is promised only
 * the writes that were made durable.
 */
inline lose_disk()
{
	faults--;
	each(j, LIVE_TRIES, abandon(j); fail(j));
	abandon_attach();
	logged[0] = 0; logged[1] = 0;
	replay_id = 0; replay_next = 0;
	overwritten = flushed_over;
	acked = 0
}

inline reboot()
{
	lose_disk();
	generation = 0;
	highest = 0; may_run = 0; draining = false;
	if
	:: NO_CLOSE_OLD_QUEUES
	:: else ->
		each(j, TRIES, when(tries[j].stage == WIRE, clear_try(j)));
		late_attach = 0
	fi;
	each(j, TRIES, tries[j].forgotten = NO_LASTING_NEXUS && in_flight(j))
}

proctype guest(byte i)
{
end:	do
	:: d_step { may_submit_write(0) -> submit_write(WRITE, 0) }
	:: d_step { may_submit_write(1) -> submit_write(WRITE, 1) }
	:: d_step { FUAS && may_submit_write(0) -> submit_write(FUA, 0) }
	:: d_step { FUAS && may_submit_write(1) -> submit_write(FUA, 1) }
	:: d_step { LOG_FULL && may_submit_write(0) -> submit_write(UNLOGGED, 0) }
	:: d_step { may_read -> submit_read(0) }
	:: d_step { may_read && BLOCKS > 1 -> submit_read(1) }
	:: d_step {
		may_submit && !has(FLUSH) ->
		R.op = FLUSH; R.older = overwritten; send()
	}
	:: d_step {
		may_send && R.op && !in_flight(i) &&
		(!is_write(R.op) || may_write(R.block)) ->
		REACHED(retried);
		send()
	}
	:: d_step {
		FAIL_AFTER && state != LIVE && R.op && !in_flight(i) &&
		(settled || NO_SETTLE_TO_FAIL) ->
		fail(i)
	}
	od
}

proctype replies(byte i)
{
end:	do
	:: d_step { T.stage == OK -> complete(); clear_try(i) }
	:: d_step {
		T.stage == ERROR ->
		REACHED(flush_error);
		fail(i); clear_try(i)
	}
	:: d_step {
		T.stage == STALE ->
		when(i == REPLAY_SLOT, clear_request(i));
		clear_try(i); must_attach()
	}
	/*
	 * The attempt's queue dies. While the host is settling, this does not
	 * count as a further fault.
	 */
	:: d_step {
		CUTS && in_flight(i) && (faults || state == SETTLING) &&
		free_orphans >= needs_orphan(i) ->
		when(state != SETTLING, faults--);
		when(i == REPLAY_SLOT, clear_request(i));
		abandon(i); must_attach()
	}
	od
}

proctype host_disk(byte i)
{
end:	do
	/*
	 * The host learns that it must attach again: from a notice, which the
	 * server repeats until it works, or from a new server session.
	 */
	:: d_step { state == LIVE && !may_run -> must_attach() }
	:: d_step {
		/*
		 * With NO_SETTLE each attach can cause another, so bound them.
		 */
		state == SETTLING && !in_flight(REPLAY_SLOT) &&
		(settled || NO_SETTLE && generation < 3) ->
		generation++;
		attach = generation;
		state = ATTACHING
	}
	:: d_step {
		CUTS && faults && state == ATTACHING ->
		faults--; abandon_attach()
	}
	:: d_step {
		state == REPLAYING && !in_flight(REPLAY_SLOT) ->
		do
		:: replay_next < 2 && !logged[replay_next] -> replay_next++
		:: else -> break
		od;
		if
		:: replay_next < 2 ->
			R.op = REPLAY;
			R.block = replay_next;
			R.value = logged[replay_next];
			replay_next++;
			send()
		:: else -> host_id = replay_id; must_attach()
		fi
	}
#define may_lose_disk (faults && free_orphans >= \
	needs_orphan(0) + needs_orphan(1) + needs_orphan(REPLAY_SLOT))
	:: d_step { UNMAPS && may_lose_disk -> REACHED(forced_unmap); lose_disk() }
	:: d_step { REBOOTS && may_lose_disk -> REACHED(reboot); reboot() }
	od
}

proctype request(byte i)
{
end:	do
	:: d_step { T.stage == WIRE -> admit() }
	:: d_step { T.stage == DEVICE && T.kind != READ && T.kind != FLUSH -> land() }
	:: d_step { T.stage == DEVICE && T.kind == FLUSH -> T.stage = LOWER_FLUSH }
	:: d_step {
		T.stage == DEVICE && T.kind == READ ->
		T.data = cache[T.at];
		if
		:: flushing && T.unflushed && !NO_HOLD_READS && !ZVOL ->
			REACHED(read_held); T.stage = HELD
		:: else ->
			when(flushing && !T.unflushed, REACHED(read_not_held));
			finish(i)
		fi
	}
	:: d_step {
		T.stage == HELD && (T.kind == FLUSH || !flushing) &&
		!(DEVICE_FUA && any_try(fua_in_device)) ->
		finish(i)
	}
	/* A lower layer emulates FUA by a flush that the server cannot see. */
	:: d_step {
		T.stage == LOWER_FLUSH && may_use_flush ->
		when(!IGNORES_FLUSHES, persist());
		T.stage = LOWER_OK
	}
	:: d_step {
		T.stage == LOWER_FLUSH && may_use_flush && BAD_FLUSHES && faults ->
		faults--; when(flush_drops, drop(3)); T.stage = LOWER_BAD
	}
	:: d_step {
		T.stage == LOWER_BAD ->
		when(!ZVOL, new_cache_id()); answer(i, ERROR)
	}
	:: d_step { T.stage == LOWER_OK -> finish(i) }
	/* Any flush or FUA write may be one that asks for a commit. */
	:: d_step { T.stage == LOWER_FLUSH && ZVOL -> T.stage = WANTS_COMMIT }
	:: d_step { T.stage == WANTS_COMMIT -> look_at_txgs() }
	:: d_step { T.stage == COMMITTED -> commit_answered() }
	/* rbdmad is late or gone, or the request may not wait any longer. */
	:: d_step {
		awaits_commit(i) && may_use_flush ->
		REACHED(commit_given_up); want_flush()
	}
	:: d_step {
		awaits_commit(i) && IGNORES_FLUSHES && faults ->
		REACHED(daemon_gone); faults--; answer(i, STALE)
	}
	od
}

#define may_flush (any_try(waits_for_flush) && \
		   (!flushes[0] || NO_SINGLE_FLUSH && !flushes[1]))
#define dirty(b) (cache[b] != medium[b])
#define may_drop(m) ((!(m & 1) || dirty(0)) && (!(m & 2) || dirty(1)))
#define failing (flushes[0] == BAD || flushes[1] == BAD)

/* One of these runs for each set of blocks that may be lost, as the mask m. */
proctype loss(byte m)
{
end:	do
	:: d_step { POWER_CUTS && faults && may_drop(m) -> power_cut(m) }
	:: d_step {
		flushes[0] == BAD && may_drop(m) && (!m || flush_drops) ->
		drop(m); end_flush(0)
	}
	/* A failing flush drops data before the server sees its error. */
	:: d_step { failing && m && may_drop(m) && flush_drops -> drop(m) }
	od
}

proctype server()
{
end:	do
	:: d_step { attach -> attach_arrives(attach) }
	:: d_step { late_attach -> attach_arrives(late_attach) }
	:: d_step {
		draining && (NO_DRAIN || !any_try(counted)) ->
		draining = false;
		may_run = highest;
		when(state == ATTACHING && !attach && generation == highest,
		     attach_answered())
	}
	:: d_step { may_flush -> start_flush(GOOD) }
	:: d_step { may_flush && BAD_FLUSHES && faults -> faults--; start_flush(BAD) }
	:: d_step { flushes[0] == GOOD -> end_flush(0) }
	:: d_step { flushes[1] -> end_flush(1) }
	:: d_step {
		ZVOL && !closed_txg[0] ->
		closed_txg[0] = cache[0]; closed_txg[1] = cache[1];
		row_missing = true
	}
	:: d_step { row_missing -> row_missing = false }
	:: d_step { closed_txg[0] && !row_missing -> commit_txg() }
	od
}

init
{
	atomic {
		CONFIGURE;
		writes = WRITES;
		faults = FAULTS;
		each(j, 2, cache[j] = 1 << j; medium[j] = 1 << j;
			   written[j] = 1 << j);
		each(j, SLOTS, run guest(j));
		each(j, LIVE_TRIES, run replies(j));
		each(j, TRIES, run request(j));
		each(j, 1 << BLOCKS, run loss(j));
		run host_disk(REPLAY_SLOT);
		run server()
	}
}
