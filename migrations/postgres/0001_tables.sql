-- The store's tables, and the functions that order its writers.
-- `turnstore.` stands for the store's schema, which the URL may name otherwise.

-- The log. `head` and `body` together are the event's frame, as a segment file has it.
-- Every other column, and every other table, can be derived from those two.
create table turnstore.events (
    sequence bigint primary key,
    session bigint not null,
    revision bigint,
    request bytea,
    landmark smallint,
    has_snapshot boolean not null,
    milestone bytea,
    head bytea not null,
    body bytea not null
) with (toast_tuple_target = 8160);

-- A body is compressed already. The planner's statistics would keep samples of it past an erase.
alter table turnstore.events
    alter body set storage external,
    alter body set statistics 0,
    alter head set statistics 0,
    alter milestone set statistics 0;

create unique index on turnstore.events (session, revision);
create index on turnstore.events (session, request) where request is not null;
create index on turnstore.events (session, landmark, revision) where landmark is not null;
create index on turnstore.events (session, revision) where has_snapshot;

-- Names are bytes, since they may hold a zero and must sort alike in every locale.
-- `key` is null only where a salvage has left two sessions with one key.
create table turnstore.sessions (
    id bigint primary key,
    key bytea unique,
    chain bytea not null,
    last_sequence bigint not null,
    source bigint,
    owner bytea,
    parent bytea,
    active_minute bigint not null,
    active_ms bigint not null,
    active_sequence bigint not null,
    state bytea not null
) with (fillfactor = 50);

alter table turnstore.sessions alter state set statistics 0, alter owner set statistics 0;

-- Only the minute of activity is indexed, so most appends change none of these.
create index on turnstore.sessions (active_minute);
create index on turnstore.sessions (owner, key) where owner is not null;
create index on turnstore.sessions (owner, active_minute) where owner is not null;
create index on turnstore.sessions (parent, key) where parent is not null;
create index on turnstore.sessions (source) where source is not null;

create table turnstore.unsaved_notes (
    session bigint,
    revision bigint,
    primary key (session, revision)
);

-- One row: the version of the code that has derived all of that.
create table turnstore.derived (version bigint not null);

-- Sequences change outside of transactions, so no writer waits for another's commit to use one.
-- `numbers` has the last sequence number that was given out, and `clock` the last time.
create sequence turnstore.numbers minvalue 0;
create sequence turnstore.clock minvalue -9223372036854775808 start 0;
select setval('turnstore.numbers', 0);

-- Advisory locks are shared by the whole database, so each of ours starts with this number.
-- With it, lock 0 guards the two sequences, 1 orders forks against removals, and 2 orders adoptions.
create function turnstore.id() returns integer language sql stable
    return 'turnstore.numbers'::regclass::oid::integer;

-- The lock that stands for a session which has no row yet.
create function turnstore.lock_of(key bytea) returns integer language sql immutable
    return hashtext(encode(key, 'hex')) | 4;

-- Gives the transaction some sequence numbers in a row, and a time that is no earlier than that of
-- any lower number. Until it ends, it holds a lock that names its first number: see `settled`.
-- The result is that number, the time by the clock, and the time for the events.
create function turnstore.take(count bigint, own_ms bigint) returns bigint[] language plpgsql as $$
declare
    id constant integer := turnstore.id();
    first bigint;
    now_ms bigint;
    written_ms bigint;
    -- An assignment costs far less than `perform`.
    unused text;
begin
    -- A writer that has frozen must not hold up its session, or the followers, for long.
    unused := set_config('idle_in_transaction_session_timeout', '10s', true);
    if current_setting('synchronous_commit') = 'off' then
        unused := set_config('synchronous_commit', 'on', true);
    end if;
    unused := pg_advisory_lock(id, 0);
    first := nextval('turnstore.numbers');
    if count > 1 then
        unused := setval('turnstore.numbers', first + count - 1);
    end if;
    unused := pg_advisory_xact_lock_shared((id::bigint << 32) | (first & 4294967295));
    now_ms := coalesce(own_ms, floor(date_part('epoch', clock_timestamp()) * 1000));
    written_ms := pg_sequence_last_value('turnstore.clock');
    if written_ms is null then
        select last_value into written_ms from turnstore.clock;
    end if;
    if now_ms > written_ms then
        written_ms := setval('turnstore.clock', now_ms);
    end if;
    unused := pg_advisory_unlock(id, 0);
    return array[first, now_ms, written_ms];
end $$;

-- Locks each session that still has the given chain hash, or with null that still does not exist,
-- and takes the numbers for their events. A session does not fit if it has had the request's key, or
-- if it is locked: this never waits.
create function turnstore.claim(
    keys bytea[], chains bytea[], requests bytea[], counts bigint[], own_ms bigint,
    out fits boolean[], out taken bigint[]
) language plpgsql as $$
declare
    total bigint := 0;
    locked bigint;
begin
    for i in 1 .. cardinality(keys) loop
        if chains[i] is not null then
            select id into locked from turnstore.sessions where key = keys[i] and chain = chains[i]
                for no key update skip locked;
            fits[i] := found;
            if found and requests[i] is not null then
                perform from turnstore.events where session = locked and request = requests[i];
                fits[i] := not found;
            end if;
        elsif pg_try_advisory_xact_lock(turnstore.id(), turnstore.lock_of(keys[i])) then
            perform from turnstore.sessions where key = keys[i];
            fits[i] := not found;
        else
            fits[i] := false;
        end if;
        if fits[i] then
            total := total + counts[i];
        end if;
    end loop;
    if total > 0 then
        taken := turnstore.take(total, own_ms);
    end if;
end $$;

-- Waits for the locks of a command that must have more stand still while it decides.
create function turnstore.hold(keys bytea[], guarded text) returns void language plpgsql as $$
begin
    perform set_config('idle_in_transaction_session_timeout', '10s', true);
    case guarded
        when 'fork' then perform pg_advisory_xact_lock_shared(turnstore.id(), 1);
        when 'removal' then perform pg_advisory_xact_lock(turnstore.id(), 1);
        when 'adoption' then perform pg_advisory_xact_lock(turnstore.id(), 2);
        else null;
    end case;
    perform from turnstore.sessions where key = any(keys) order by id for update;
    if not found and cardinality(keys) = 1 then
        perform pg_advisory_xact_lock(turnstore.id(), turnstore.lock_of(keys[1]));
    end if;
end $$;

-- The last event before which no other can yet appear. A follower reads no further than this.
-- It is an event that is committed, so no crash can give its number, or a lower one, out again.
create function turnstore.settled() returns bigint language plpgsql as $$
declare
    taken bigint;
    first_open bigint;
begin
    if pg_is_in_recovery() then
        raise 'a standby cannot know which writes are under way; follow events on the primary';
    end if;
    perform pg_advisory_lock_shared(turnstore.id(), 0);
    select last_value into taken from turnstore.numbers;
    perform pg_advisory_unlock_shared(turnstore.id(), 0);
    -- A lock has only the low half of its number, and stands for the nearest that ends so.
    select min(taken + ((objid::bigint - taken + 2147483648) & 4294967295) - 2147483648)
        into first_open from pg_locks
        where locktype = 'advisory' and objsubid = 1 and classid = turnstore.id()::oid
            and database = (select oid from pg_database where datname = current_database());
    return (
        select coalesce(max(sequence), 0) from turnstore.events
        where sequence <= least(taken, first_open - 1)
    );
end $$;

-- Lets the log's time go back, once the event that records that is committed.
create function turnstore.set_clock_back(from_ms bigint, to_ms bigint) returns void
language plpgsql as $$
begin
    perform pg_advisory_xact_lock(turnstore.id(), 0);
    perform setval('turnstore.clock', to_ms) from turnstore.clock where last_value = from_ms;
end $$;
