/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Who may write: two hosts with one map each, the writer record and rbdmad.
 * It checks promises 4 to 6, and promises 1 and 2 for a guest that moves
 * between the hosts and for a reader. See Documentation/model.rst.
 *
 * data.pml checks generations and cache ids as numbers. Here they are only
 * current or not, so that "not yet" can be repeated for ever.
 */
#include "common.pml"

hidden byte WRITES = 2, FAULTS = 2;

/* The kinds of fault that a search may inject. */
hidden byte CUTS = 1, POWER_CUTS = 1, BAD_FLUSHES = 1, FENCES = 1;
hidden byte SILENCES = 1, UNMAPS = 1, DAEMON_DEATHS = 1, STOPS;
hidden byte RECORD_LOSSES;	/* how many */

hidden byte TRACELESS;		/* the record's copy is lost with it */
hidden byte FAILOVERS;		/* failovers, and abandoned handovers */
hidden byte IGNORES_OPTIONS;	/* the server takes a failover for a handover */
hidden byte BLIND_GRANT;	/* a grant before the last holder is back */

/* Each switch takes one rule out, to show that a promise needs it. */
hidden byte NO_IGNORE_OLD, NO_STOP, NO_DRAIN, NO_NOT_YET, NO_STORE_FIRST;
hidden byte NO_FINISH_STORE, NO_TAKEOVER_FLUSH, NO_CALL_OFF, NO_WAIT_FOR_REPLAY;
hidden byte NO_PURE_RESUME, NO_CAS, NO_DOUBT, NO_DOUBT_AFTER_NOT_YET;
hidden byte NO_GRANT_TO_LATEST, NO_COPY, NO_LOST_BUSY, NO_KNOWN_EPOCH, NO_BAR;
hidden byte NO_CLOCK, NO_FAILOVER_CHECK, NO_SUCCESSOR_CHECK, NO_LAPSE;
hidden byte NO_SUCCESSOR_FLUSH, NO_READER_WAIT, READER_LEASE;
hidden byte NO_NEW_ID_AT_STOP, NO_CONTENTS_TAG;

#define NOBODY 2
#define UNKNOWN 255		/* the epoch in a claim that only asks for it */

mtype:host = { UNMAPPED, ATTACHING, LIVE, REPLAYING, DETACHING, GONE };
mtype:ask = { CLAIM, CLAIM_HANDOVER, CLAIM_FAILOVER, RESUME, TAKEOVER };
mtype:reply = { HOLDER, SUCCESSOR, NOT_YET, BUSY, OTHER_EPOCH, LOST, FENCED,
		REPLACED };
mtype:step = { DRAIN, STORE, STORED };

typedef Record {
	byte epoch;		/* 0 if there is none */
	byte holder = NOBODY, successor = NOBODY;

	bool lost;
	byte known;		/* the epoch at which the list was right */
	byte rival = NOBODY;	/* a second map that says it is the holder */
	byte barred;		/* a bit for each host that was fenced since */
}

typedef Attach {
	mtype:ask ask;
	byte seen;		/* the epoch that it names */
	bool current;		/* it names the present cache id */
}

typedef Host {
	mtype:host state = UNMAPPED;
	Attach next;
	bool holds;
	bool unsure;		/* a claim may have worked without its knowing */
	byte logged;

	Attach late;		/* an attach that was left on a dead queue */
	bool late_clean, late_old;

	/* The server's nexus for this host. */
	bool may_run;
	byte wants_grant;	/* the epoch that a holder's resume named */
	byte in_device;		/* the value of the write in the device, or 0 */
	bool began_before;	/* that write began under an older cache id */

	/* What the checker knows about this host. */
	byte owed;		/* the oldest value that it may be shown */
	/* It has lost the right to write; it was mapped before a record's loss. */
	bool ousted, from_before;
	bool migrating;		/* somebody wants it to take over */
	bool outdated;		/* it has seen contents that were replaced */
}

Host hosts[2];
Record record, pending, stored;
mtype:step change;
bool handover;			/* the change may be called off */
bool replayed;			/* the holder has replayed under this cache id */
bool lease_expired;		/* the holder's lease has run out */
bool daemon = true;
byte losses;
byte clock;			/* an epoch that all later ones are above */
byte cache, medium;		/* one block; later writes are larger */

byte durable;			/* the last value that a flush vouched for */
byte reader_owed;
byte rightful = NOBODY;		/* the holder, whatever the server has lost */
byte writes, faults;
hidden byte j, reply;

#define H hosts[i]
#define in(r, h) (r.holder == h || r.successor == h || r.rival == h)
#define bars(r, h) (r.barred & (1 << h))
#define removed(h) (in(record, h) && !in(pending, h))
#define changing(h) (change && ((record.holder == h) != (pending.holder == h) || \
		     (record.successor == h) != (pending.successor == h) || \
		     removed(h)))
#define disturbed(h) (changing(h) || \
		      change && (!in(record, h) || record.lost != pending.lost))
#define may_change (!change && daemon)
#define claiming(a) (a.ask == CLAIM || a.ask == CLAIM_HANDOVER || \
		     a.ask == CLAIM_FAILOVER)
#define resuming(a) (a.ask == RESUME || a.ask == TAKEOVER)
#define drained(h) (!removed(h) || !hosts[h].in_device || NO_DRAIN)
#define loses_holder (record.holder != NOBODY && removed(record.holder))

inline copy(to, from)
{
	to.epoch = from.epoch;
	to.holder = from.holder; to.successor = from.successor;
	to.lost = from.lost; to.known = from.known;
	to.rival = from.rival; to.barred = from.barred
}

inline clear(r)
{
	r.epoch = 0; r.holder = NOBODY; r.successor = NOBODY;
	r.lost = false; r.known = 0; r.rival = NOBODY; r.barred = 0
}

inline mark_lost(r)
{
	when(!r.lost, r.known = r.epoch);
	r.lost = true
}

inline clear_late(h)
{
	hosts[h].late.ask = 0; hosts[h].late.seen = 0;
	hosts[h].late.current = false;
	hosts[h].late_clean = false; hosts[h].late_old = false
}

inline new_cache_id(lost)
{
	when(lost, cache = medium);
	replayed = false;
	for (j : 0 .. 1) {
		hosts[j].may_run = false;
		hosts[j].next.current = false;
		hosts[j].late.current = false;
		hosts[j].began_before = hosts[j].in_device > 0
	}
	skip
}

/*
 * Writes that the holder had not flushed are no longer promised to the other
 * host.
 */
inline excuse(holder_then)
{
	each(j, 2, when(j != holder_then, hosts[j].owed = durable))
}

/* Changes of the record */

inline begin_change(new_holder, new_successor, is_handover)
{
	pending.epoch = (record.epoch > clock -> record.epoch : clock) + 1;
	pending.holder = new_holder;
	pending.successor = new_successor;
	handover = is_handover;
	change = DRAIN;
	each(j, 2, when(removed(j) && !NO_STOP, hosts[j].may_run = false))
}

inline begin_claim(new_holder, new_successor)
{
	when(may_change, begin_change(new_holder, new_successor, false))
}

/*
 * Host i is about to become the holder. Unless it is entitled to that, it must
 * not displace another. The promise is waived only where the record and its
 * copy were both lost.
 */
inline take_from_holder(entitled)
{
	promise(5, entitled || rightful == NOBODY || rightful == i || TRACELESS)
}

inline stay_lost()
{
	pending.lost = true;
	pending.known = (record.lost -> record.known : record.epoch);
	pending.barred = record.barred
}

/* A map that is not in the record has resumed with a later epoch. */
inline begin_listing(named)
{
	begin_change(record.holder, record.successor, false);
	stay_lost();
	when(pending.epoch <= named, pending.epoch = named + 1);
	if
	:: !H.holds -> pending.successor = i
	:: H.holds && record.holder == NOBODY -> pending.holder = i
	:: else -> pending.rival = i
	fi;
	each(j, 2, hosts[j].may_run = false)
}

inline begin_removal(h)
{
	begin_change((in(record, 1 - h) -> 1 - h : NOBODY), NOBODY, false);
	when(record.lost, stay_lost())
}

inline end_change()
{
	change = 0; handover = false; clear(pending)
}

inline take_effect(r)
{
	for (j : 0 .. 1) {
		when(!in(r, j) && (in(record, j) || hosts[j].from_before &&
				   (r.epoch && !r.lost || bars(r, j))),
		     hosts[j].ousted = true)
	}
	when(r.epoch && !r.lost || !TRACELESS && !NO_COPY, rightful = r.holder);
	when(!r.lost, each(j, 2, hosts[j].wants_grant = 0));
	when(r.holder != record.holder, replayed = false; lease_expired = false);
	copy(record, r)
}

inline after_flush()
{
	if
	:: loses_holder && !replayed && handover && !lease_expired &&
	   !NO_CALL_OFF ->
		REACHED(called_off);
		end_change()
	:: else ->
		when(loses_holder && !replayed && (!handover || lease_expired),
		     excuse(record.holder); reader_owed = durable);
		change = STORE;
		when(NO_STORE_FIRST, take_effect(pending))
	fi
}

inline restart(lost)
{
	faults--;
	when(change == STORED, REACHED(restart_after_store));
	for (j : 0 .. 1) {
		when(hosts[j].state == LIVE || hosts[j].state == REPLAYING,
		     hosts[j].state = ATTACHING);
		hosts[j].in_device = 0;
		hosts[j].wants_grant = 0;
		clear_late(j)
	}
	new_cache_id(lost);
	medium = cache;
	end_change();
	if
	:: NO_STORE_FIRST -> copy(record, stored)
	:: else -> take_effect(stored)
	fi;
	lease_expired = false; daemon = true
}

inline lose_every_trace()
{
	excuse(rightful);
	reader_owed = durable;
	when(!NO_CLOCK && stored.epoch > clock, clock = stored.epoch);
	for (j : 0 .. 1) {
		if
		/* To a server with no record, this is a map like any new one. */
		:: claiming(hosts[j].next) -> hosts[j].ousted = false
		:: else -> hosts[j].from_before = hosts[j].next.ask != 0
		fi
	}
	clear(record); clear(stored)
}

inline lose_record()
{
	losses++;
	if
	:: TRACELESS || NO_COPY -> lose_every_trace()
	:: else ->
		mark_lost(record); mark_lost(stored);
		each(j, 2, hosts[j].from_before = resuming(hosts[j].next))
	fi
}

/* The export is stopped with nothing in the device, and started again. */
inline stop_and_start(flushed)
{
	faults--;
	if
	:: flushed -> medium = cache; REACHED(clean_stop)
	:: !flushed && NO_NEW_ID_AT_STOP -> cache = medium
	:: else -> new_cache_id(true)
	fi;
	each(j, 2, hosts[j].may_run = false)
}

/* The operator puts an old copy in place of the device. */
inline replace_contents()
{
	faults--;
	medium = 0; durable = 0; reader_owed = 0;
	new_cache_id(true);
	each(j, 2, hosts[j].owed = 0; hosts[j].outdated = resuming(hosts[j].next))
}

inline decide_claim(a)
{
	if
	:: a.seen != record.epoch && !NO_CAS -> reply = OTHER_EPOCH
	:: else ->
		if
		:: !in(record, 1 - i) || record.lost && NO_LOST_BUSY ->
			take_from_holder(false);
			begin_claim(i, NOBODY)
		:: else ->
			if
			:: a.ask != CLAIM && lease_expired && record.holder != i ->
				when(a.ask == CLAIM_FAILOVER, REACHED(failover));
				begin_claim(i, NOBODY)
			:: else ->
				if
				:: a.ask == CLAIM || record.lost ||
				   a.ask == CLAIM_FAILOVER && !IGNORES_OPTIONS &&
				   !NO_FAILOVER_CHECK ->
					when(record.lost, REACHED(lost_is_not_new));
					reply = BUSY
				:: else -> begin_claim(record.holder, i)
				fi
			fi
		fi
	fi
}

inline decide_successor(a)
{
	if
	:: !replayed && !lease_expired && !NO_WAIT_FOR_REPLAY ->
		REACHED(successor_waited)
	:: else ->
		if
		:: a.ask == TAKEOVER ->
			take_from_holder(H.migrating);
			when(may_change, begin_change(i, NOBODY, true))
		:: else ->
			when(!replayed && lease_expired, excuse(record.holder));
			reply = SUCCESSOR
		fi
	fi
}

inline decide_unlisted(a)
{
	if
	:: (a.seen > (record.lost -> record.known : record.epoch) ||
	    record.lost && NO_KNOWN_EPOCH) && (!bars(record, i) || NO_BAR) ->
		when(may_change, begin_listing(a.seen))
	:: else ->
		if
		:: NO_PURE_RESUME && record.holder == NOBODY -> begin_claim(i, NOBODY)
		:: else -> when(bars(record, i), REACHED(barred)); reply = FENCED
		fi
	fi
}

/*
 * Decides an attach, by the tables of Documentation/recovery.rst. The nexus is
 * stopped and drained by now.
 */
inline decide(a, clean)
{
	H.may_run = false;
	H.wants_grant = 0;
	when(record.holder == i, lease_expired = false);
	reply = NOT_YET;
	if
	:: H.outdated && resuming(a) && !NO_CONTENTS_TAG -> reply = REPLACED
	:: else ->
		if
		:: disturbed(i) && !NO_NOT_YET
		:: else ->
			if
			:: (record.lost || !in(record, i)) && claiming(a) ->
				decide_claim(a)
			:: !in(record, i) && !claiming(a) -> decide_unlisted(a)
			:: record.lost && in(record, i) && !claiming(a) ->
				when(H.holds || record.holder == i && a.seen <= record.known,
				     H.wants_grant = a.seen);
				reply = LOST
			:: !record.lost && record.holder == i ->
				when(clean || a.current, replayed = true);
				reply = HOLDER
			:: else -> decide_successor(a)
			fi
		fi
	fi
}

/* The host */

inline give_up(then)
{
	H.state = then;
	H.next.ask = 0; H.next.seen = 0; H.next.current = false;
	H.holds = false; H.unsure = false; H.logged = 0;
	when(H.late.ask != TAKEOVER, H.migrating = false)
}

inline mark_unsure()
{
	when(claiming(H.next) && H.next.seen != UNKNOWN, H.unsure = true)
}

inline take_reply()
{
	when(reply == SUCCESSOR && H.next.ask == CLAIM_FAILOVER &&
	     IGNORES_OPTIONS && !NO_SUCCESSOR_CHECK,
	     REACHED(host_refused_failover); reply = BUSY);
	if
	:: reply == HOLDER || reply == SUCCESSOR ->
		H.may_run = true;
		H.holds = reply == HOLDER;
		when(H.holds && H.next.ask == TAKEOVER, REACHED(took_over));
		when(H.holds, H.migrating = false);
		H.next.ask = RESUME;
		H.next.seen = record.epoch;
		H.unsure = false;
		if
		:: H.logged && !H.next.current -> H.state = REPLAYING
		:: else -> H.next.current = true; H.state = LIVE
		fi
	:: reply == NOT_YET -> when(!NO_DOUBT_AFTER_NOT_YET, mark_unsure())
	:: reply == OTHER_EPOCH ->
		if
		:: H.unsure -> REACHED(claim_in_doubt_failed); give_up(DETACHING)
		:: else -> H.next.seen = record.epoch
		fi
	:: reply == BUSY -> REACHED(busy); give_up(DETACHING)
	:: reply == FENCED -> REACHED(fenced); give_up(GONE)
	:: reply == REPLACED -> REACHED(replaced); give_up(DETACHING)
	:: reply == LOST
	fi
}

inline lose_answer()
{
	faults--;
	when(!NO_DOUBT, mark_unsure())
}

/* The server has seen a higher generation than that of the late attach. */
inline outdate_late()
{
	H.late_old = H.late.ask != 0
}

inline heard()
{
	when(record.holder == i, lease_expired = false)
}

inline map(how)
{
	H.state = ATTACHING; H.next.ask = how; H.next.seen = UNKNOWN;
	H.migrating = how == CLAIM_HANDOVER
}

#define may_attach (H.state == ATTACHING && !H.in_device)
#define may_io (H.state == LIVE && H.may_run && !H.in_device)

proctype host(byte i)
{
end:	do
	:: d_step { H.state == UNMAPPED -> map(CLAIM) }
	:: d_step { H.state == UNMAPPED && i == 1 -> map(CLAIM_HANDOVER) }
	:: d_step {
		H.state == UNMAPPED && i == 1 && FAILOVERS -> map(CLAIM_FAILOVER)
	}
	/*
	 * The migration is abandoned. The host unmaps the successor's disk
	 * before anything else can write to it.
	 */
	:: d_step {
		FAILOVERS && H.state == LIVE && H.migrating ->
		REACHED(handover_lapsed);
		H.migrating = false;
		when(!NO_LAPSE, give_up(DETACHING))
	}
	:: d_step {
		may_attach ->
		outdate_late(); decide(H.next, !H.logged); take_reply()
	}
	:: d_step {
		may_attach && CUTS && faults ->
		outdate_late(); decide(H.next, !H.logged); lose_answer()
	}
	:: d_step {
		may_attach && CUTS && faults && !H.late.ask ->
		H.late.ask = H.next.ask; H.late.seen = H.next.seen;
		H.late.current = H.next.current; H.late_clean = !H.logged;
		lose_answer()
	}
	:: d_step {
		H.late.ask && !H.in_device ->
		if
		:: H.late_old && !NO_IGNORE_OLD -> REACHED(old_attach_refused)
		:: else -> decide(H.late, H.late_clean)
		fi;
		clear_late(i)
	}
	/*
	 * The host must attach again, after STALE, a notice or a dead queue. A
	 * write in flight goes unanswered.
	 */
	:: d_step {
		(H.state == LIVE || H.state == REPLAYING) && !H.may_run ->
		H.state = ATTACHING
	}
	:: d_step {
		(H.state == LIVE || H.state == REPLAYING) && CUTS && faults ->
		faults--; H.state = ATTACHING
	}
	:: d_step {
		H.state == LIVE && !H.holds && writes ->
		H.state = ATTACHING; H.next.ask = TAKEOVER
	}
	:: d_step {
		may_io && H.holds && writes ->
		heard(); writes--; H.in_device = WRITES - writes
	}
	:: d_step {
		H.state == REPLAYING && H.may_run && !H.in_device ->
		heard(); H.in_device = H.logged
	}
	:: d_step {
		H.in_device ->
		promise(4, !H.ousted && record.holder == i && !record.lost);
		promise(6, !H.outdated);
		when(change && removed(i), REACHED(change_waited_for_write));
		cache = H.in_device;
		if
		:: !H.began_before && H.state == LIVE ->
			when(H.from_before, REACHED(wrote_after_grant));
			H.logged = cache; reader_owed = cache;
			each(j, 2, hosts[j].owed = cache)
		:: !H.began_before && H.state == REPLAYING ->
			REACHED(replayed);
			H.next.current = true;
			H.state = ATTACHING
		:: else
		fi;
		H.in_device = 0; H.began_before = false
	}
	/* A read, and a flush. */
	:: d_step {
		may_io ->
		when(!H.holds && H.owed, REACHED(successor_read));
		promise(1, cache >= H.owed)
	}
	:: d_step {
		may_io ->
		heard();
		when(H.holds || !NO_SUCCESSOR_FLUSH, medium = cache);
		promise(2, medium >= H.owed);
		when(H.owed > durable, durable = H.owed);
		H.logged = 0
	}
	:: d_step { may_io && BAD_FLUSHES && faults -> faults--; new_cache_id(true) }
	:: d_step { may_io && BAD_FLUSHES && faults -> faults--; new_cache_id(false) }
	/* An unmap flushes first, unless it is forced. */
	:: d_step { may_io && !H.logged -> give_up(DETACHING) }
	:: d_step {
		UNMAPS && faults && H.next.ask -> faults--; give_up(DETACHING)
	}
	:: d_step {
		H.state == DETACHING ->
		outdate_late();
		H.may_run = false; H.wants_grant = 0;
		if
		:: in(record, i) && may_change -> begin_removal(i)
		:: !in(record, i) && !changing(i) -> REACHED(released); H.state = GONE
		:: else
		fi
	}
	/* A fence, loss of access, a goodbye, or a new instance of the host. */
	:: d_step {
		FENCES && faults && may_change &&
		(in(record, i) || losses && (record.lost || !record.epoch)) ->
		faults--; begin_removal(i);
		H.wants_grant = 0;
		when(record.lost || !record.epoch,
		     stay_lost(); pending.barred = record.barred | 1 << i)
	}
	/*
	 * The operator runs "grant", and the server picks the writer. Where
	 * nothing is left of the record, the operator has to wait until the
	 * last holder is back.
	 */
	:: d_step {
		H.wants_grant && may_change &&
		(!TRACELESS || BLIND_GRANT ||
		 rightful != NOBODY && hosts[rightful].wants_grant) &&
		(record.holder != 1 - i && record.rival != 1 - i ||
		 hosts[1 - i].wants_grant) &&
		(H.wants_grant >= hosts[1 - i].wants_grant || NO_GRANT_TO_LATEST) ->
		when(hosts[1 - i].wants_grant, REACHED(grant_chose));
		begin_change(i, NOBODY, false)
	}
	od
}

#define may_flush (change == DRAIN && drained(0) && drained(1))
#define may_stop (STOPS && faults && !hosts[0].in_device && !hosts[1].in_device)
#define must_flush (loses_holder && !NO_TAKEOVER_FLUSH)

proctype server()
{
end:	do
	:: d_step { may_flush -> when(must_flush, medium = cache); after_flush() }
	:: d_step {
		may_flush && must_flush && BAD_FLUSHES && faults ->
		faults--; new_cache_id(true); after_flush()
	}
	:: d_step {
		may_flush && must_flush && BAD_FLUSHES && faults ->
		faults--; new_cache_id(false); after_flush()
	}
	:: d_step {
		change == STORE && daemon -> copy(stored, pending); change = STORED
	}
	:: d_step {
		change == STORED ->
		take_effect(pending);
		end_change()
	}
	:: d_step {
		DAEMON_DEATHS && faults && daemon ->
		faults--;
		daemon = false;
		/* The server cannot tell whether the record was stored. */
		when(change == STORED, REACHED(store_repeated); change = STORE);
		when(change == STORE && NO_FINISH_STORE, end_change())
	}
	:: d_step { !daemon -> daemon = true }
	:: d_step {
		SILENCES && faults && record.holder != NOBODY && !lease_expired ->
		faults--; lease_expired = true
	}
	:: d_step { POWER_CUTS && faults -> restart(true) }
	:: d_step { POWER_CUTS && faults -> restart(false) }
	:: d_step {
		losses < RECORD_LOSSES && faults && stored.epoch ->
		restart(true); lose_record()
	}
	:: d_step { may_stop -> stop_and_start(true) }
	:: d_step { may_stop -> stop_and_start(false) }
	:: d_step { may_stop -> replace_contents() }
	/* A read-only map on a third host attaches, and reads. */
	:: d_step {
		record.holder == NOBODY || replayed && !record.lost ||
		NO_READER_WAIT || READER_LEASE && lease_expired ->
		when(reader_owed, REACHED(reader_read));
		promise(1, cache >= reader_owed)
	}
	od
}

init
{
	atomic {
		CONFIGURE;
		writes = WRITES;
		faults = FAULTS;
		run host(0);
		run host(1);
		run server()
	}
}
