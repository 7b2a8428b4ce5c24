"""The sqlite and postgres origins and destinations."""

import json
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import Server, repeats, wait_for
from support.tables import Sqlite, rows


@pytest.fixture(params=["sqlite", "postgres"])
def db(request, project):
    return Sqlite(project) if request.param == "sqlite" else request.getfixturevalue("pg")


def watch(project, origin, **keys):
    """A pipeline that prints what the origin reads. Gives a function that runs it once."""
    project.pipeline(origins=[origin], destinations=[{"stdout": {}}], **keys)
    return lambda *flags, **options: project.run(*flags, **options).records()


def ids(records):
    return [record["id"] for record in records]


def load(project, destination, records, processors=()):
    project.append("in.ndjson", records)
    project.pipeline(
        origins=[{"file": {"path": "in.ndjson"}}],
        processors=list(processors),
        destinations=[destination],
    )
    return project.run()


def test_rows_that_share_a_timestamp_are_read_once_each(project, db):
    db.sql("create table t (id integer primary key, at timestamp)")
    db.sql(
        "insert into t values " + ",".join(f"({i}, '2020-03-01 10:00:00')" for i in range(5, 10))
    )
    poll = watch(project, db.stage(table="t", offset="at", max_batch_size=2))
    assert [ids(poll()) for _ in range(4)] == [[5, 6], [7, 8], [9], []]
    db.sql("insert into t values (1, '2020-03-01 10:00:00')")
    assert ids(poll()) == [1]


def test_lag_is_the_rows_above_the_offset(project, db):
    for table, count in (("a", 7), ("b", 2)):
        db.sql(f"create table {table} (id integer primary key)")
        db.sql(f"insert into {table} values " + ",".join(f"({i})" for i in range(count)))
    path = project.pipeline(
        name="p",
        mode="streaming",
        interval="1h",
        origins=[db.stage(tables=["a", "b"], max_batch_size=3)],
        destinations=[{"file": "out.ndjson"}],
    )
    is_local = isinstance(db, Sqlite)
    assert project.status()["lag"] == (9 if is_local else None)
    server = Server(project).start()
    server.weir("deploy", path)

    def lags():
        status = server.get("/_weir/pipelines/p").json()
        return status["lag"], [origin.get("lags") for origin in status["origins"]]

    wait_for(lambda: lags() == (4, [{"a": 4, "b": 0}]))


def test_a_column_called_rowid_is_not_taken_for_sqlites_own(project):
    db = Sqlite(project)
    db.sql("create table t (rowid text, n int)")
    project.pipeline(origins=[db.stage(table="t")], destinations=[{"stdout": {}}])
    assert "no integer primary key" in project.run(status=1).stderr


def test_a_late_commit_is_not_skipped(project, pg):
    pg.sql("create table t (id serial primary key)")
    poll = watch(project, pg.stage(table="t"))
    with pg.connect() as first, pg.connect() as second:
        first.execute("insert into t default values")
        pg.sql("insert into t default values")
        assert ids(poll()) == [2]
        second.execute("insert into t default values")
        pg.sql("insert into t default values")
        assert ids(poll()) == [4]
        first.commit()
        assert ids(poll()) == [1]
        assert ids(poll()) == []
    assert ids(poll()) == [3]
    assert ids(poll()) == []


def test_a_transaction_that_began_long_before_it_wrote_is_not_skipped(project, pg):
    pg.sql("create table t (id int primary key, at timestamptz default now())")
    poll = watch(project, pg.stage(table="t", offset="at"))
    with pg.connect() as slow:
        slow.execute("select 1")
        pg.sql("insert into t values (2)")
        assert ids(poll()) == [2]
        slow.execute("insert into t values (1)")
    assert ids(poll()) == [1]


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/Chicago"])
@pytest.mark.parametrize("kind", ["timestamp", "timestamptz"])
def test_the_machines_zone_does_not_matter(project, pg, zone, kind):
    pg.sql(f"create table t (id int primary key, at {kind})")
    poll = watch(project, pg.stage(table="t", offset="at"))
    for number, at in enumerate(["2020-03-01T00:00:00.000Z", "2020-03-01T00:30:00.000Z"]):
        pg.sql(f"insert into t values ({number}, '{at}')")
        assert poll(env={"TZ": zone, "PGTZ": zone}) == [{"id": number, "at": at}]


def test_microseconds_are_part_of_the_offset(project, db):
    db.sql("create table t (id integer primary key, at timestamp)")
    db.sql("insert into t values (1, '2020-03-01 10:00:00.189915')")
    poll = watch(project, db.stage(table="t", offset="at"))
    assert [ids(poll()) for _ in range(3)] == [[1], [], []]
    assert project.status()["checkpoint"] == 1


@pytest.mark.parametrize("options", [{}, {"offset": "at"}])
def test_old_and_null_offsets_are_read(project, db, options):
    db.sql("create table t (id integer primary key, at timestamp)")
    db.sql(
        "insert into t values (-1, '1969-07-20 20:17:00'), (0, '1970-01-01 00:00:00'), (1, null)"
    )
    poll = watch(project, db.stage(table="t", **options))
    assert sorted(ids(poll())) == [-1, 0, 1]
    db.sql("insert into t values (2, null)")
    assert [ids(poll()), ids(poll())] == [[2], []]


def test_lookback_finds_late_rows_and_repeats_none(project, db):
    db.sql("create table t (id integer primary key, at timestamp)")
    db.sql("insert into t values (1, '2020-03-01 09:00:00'), (2, '2020-03-01 09:58:00')")
    db.sql("insert into t values (3, '2020-03-01 10:00:00')")
    poll = watch(project, db.stage(table="t", offset="at", lookback="5m"))
    assert ids(poll()) == [1, 2, 3]
    db.sql("insert into t values (4, '2020-03-01 09:56:00'), (5, '2020-03-01 09:54:00')")
    assert [ids(poll()), ids(poll())] == [[4], []]


def test_a_longer_lookback_repeats_nothing(project, db):
    db.sql("create table t (id integer primary key)")
    db.sql("insert into t values (1), (2), (10)")
    assert ids(watch(project, db.stage(table="t"))()) == [1, 2, 10]
    poll = watch(project, db.stage(table="t", lookback=100))
    for number in (20, 15):
        db.sql(f"insert into t values ({number})")
        assert ids(poll()) == [number]


@pytest.mark.threaded
def test_a_batch_may_end_in_the_middle_of_many_ties(project, pg):
    pg.sql("create table t as select n id, 1 version from generate_series(1, 20000) n")
    source = pg.stage(table="t", key="id", offset="version", max_batch_size=7000)
    copy = Sqlite(project)
    project.pipeline(origins=[source], destinations=[copy.stage(table="t")])
    for expected in (7000, 14000, 20000):
        project.run("--threads", 3)
        assert copy.sql("select count(*), max(id) from t") == [(expected, expected)]
    assert project.status()["records_in"] == 20000


def test_comparison_finds_updates_and_deletes(project, db):
    db.sql("create table t (id text primary key, n integer)")
    db.sql("insert into t values ('a', 1), ('b', 2), ('c', 3)")
    poll = watch(project, db.stage(table="t", offset="none"))
    assert ids(poll()) == ["a", "b", "c"]
    db.sql("update t set n = 9 where id = 'c'")
    db.sql("delete from t where id = 'a'")
    assert poll() == [{"id": "c", "n": 9}, {"id": "a", "_deleted": True}]
    assert poll() == []


def test_many_tables_each_have_an_offset_and_a_destination(project, db):
    for name in ("in_a", "in_b", "other"):
        db.sql(f"create table {name} (id integer primary key, n integer)")
        db.sql(f"insert into {name} values (1, 1), (2, 2)")
    tables = ["in_*", {"table": "in_b", "offset": "none"}]
    project.pipeline(origins=[db.stage(tables=tables)], destinations=[db.stage(table="c_{table}")])
    assert "inserts only" in project.run().stderr
    assert project.status()["checkpoint"] == 2
    db.sql("insert into in_a values (3, 3)")
    db.sql("delete from in_b where id = 1")
    project.run()
    assert rows(db, "c_in_a") == [(1, 1), (2, 2), (3, 3)]
    assert rows(db, "c_in_b") == [(2, 2)]
    assert not db.has("c_other")
    assert project.status()["origins"][0]["offset"] == {"in_a": 3, "in_b": None}


@pytest.mark.parametrize("options", [{}, {"offset": "none"}])
def test_a_postgres_copy_keeps_values_types_and_key(project, pg, options):
    pg.sql("create type mood as enum ('sad', 'ok')")
    pg.sql(r"""
        create table t (id int primary key, price numeric(30,10), any_size numeric, f4 real,
            f8 float8, at timestamptz, naive timestamp, day date, clock timetz, span interval,
            doc jsonb, spelt json, raw bytea, note varchar(20), code char(3), flag boolean,
            tags text[], grid int[], docs jsonb[], who uuid, feel mood, net inet);
        insert into t values
          (1, 12345678901234567890.0123456789, 1.50, 0.1, 1046.8333333333335,
           '2020-03-01 10:00:00.189915+05:30', '1969-12-31 23:59:59.5', '2020-03-01', '10:00+02',
           '1 mon 2 days', '{"a": [1, null, "\n\\"]}', '{"b": 1,  "a": 2}', '\x00ff5c0a',
           E'tab\t\\N "é"\n', 'a', true, array['a,b', null, 'NULL', 'q"\', ''], '{{1,2},{3,4}}',
           array['[1]'::jsonb], gen_random_uuid(), 'ok', '10.0.0.1/8'),
          (2, 'NaN', 1e400, 'Infinity', '-0', 'infinity', '0044-03-15 BC', '-infinity', null, null,
           'null', '"{}"', '', '', '', false, '{}', null, null, null, null, null);
        insert into t (id) values (3)""")
    project.pipeline(origins=[pg.stage(table="t", **options)], destinations=[pg.stage(table="c")])
    for _ in range(2):  # After a reset, the same rows come again.
        project.run()
        assert pg.sql("select c::text from c order by id") == pg.sql(
            "select t::text from t order by id"
        )
        project.weir("reset", "pipeline.yaml", "--yes")
    assert pg.types("c") == pg.types("t")
    assert pg.sql(
        "select pg_get_constraintdef(oid) from pg_constraint where conrelid = 'c'::regclass"
    ) == [("PRIMARY KEY (id)",)]


def test_a_sqlite_copy_keeps_values_types_and_key(project):
    source, copy = Sqlite(project), Sqlite(project, "copy.db")
    source.sql(
        "create table t (a text, b int, c varchar(9), d blob, e real, f, primary key (b, a))"
    )
    source.sql(
        "insert into t values ('x', 1, '0870', x'00ff', 0.1, 7), ('y', 1, '', x'', null, '7')"
    )
    project.pipeline(
        origins=[source.stage(table="t", offset="none")], destinations=[copy.stage(table="t")]
    )
    project.run()
    assert rows(copy, "t") == rows(source, "t")
    shape = "select name, type, pk from pragma_table_info('t')"
    assert copy.sql(shape) == source.sql(shape)


def test_decimals_stay_exact_in_sqlite(project, pg):
    values = ["12.30", "12345678901234567890.0123456789", "0.1", "9223372036854775807"]
    pg.sql("create table t (id serial primary key, n numeric)")
    pg.sql("insert into t (n) select unnest(%s::numeric[])", [values])
    copy = Sqlite(project)
    project.pipeline(origins=[pg.stage(table="t")], destinations=[copy.stage(table="t")])
    project.run()
    assert [Decimal(str(n)) for _, n in rows(copy, "t")] == [Decimal(n) for n in values]


def test_columns_are_added_and_widened(project, db):
    load(project, db.stage(table="t"), [{"id": 1, "n": 1, "t": 7, "late": None}])
    load(project, db.stage(table="t"), [{"id": 2, "n": 1.5, "t": "0870", "late": 3, "new": None}])
    load(project, db.stage(table="t"), [{"id": 3, "n": 2**63 - 1, "new": "x"}])
    assert rows(db, "t", "id, n, cast(t as text), late, new") == [
        (1, 1, "7", None, None),
        (2, 1.5, "0870", 3, None),
        (3, 2**63 - 1, None, None, "x"),
    ]
    if db.kind == "sqlite":
        assert db.sql("pragma integrity_check") == [("ok",)]
        types = db.sql("select type from pragma_table_info('t')")
        assert types == [("INTEGER",), ("NUMERIC",), ("",), ("INTEGER",), ("TEXT",)]


def test_upserts_match_null_keys_and_replace_whole_rows(project, db):
    target = db.stage(table="t", key=["a", "b"])
    keys = [{"a": a, "b": b} for a in (None, "x") for b in (None, 1)]
    load(project, target, [{**key, "n": 1, "old": 1} for key in keys])
    load(project, target, [{**key, "n": n} for n in (2, 3) for key in keys])
    assert rows(db, "t", "n, old") == [(3, None)] * 4


def test_keys_that_a_table_cannot_tell_apart_are_not_merged_in_silence(project, db):
    keys = [1, True, "true", [1], "[1]", 1.5, "1.5", 2]
    count = [{"aggregate": {"by": ["k"], "compute": {"n": "count(*)"}}}]
    for times in (1, 2):
        load(project, db.stage(table="t"), [{"k": key} for key in keys], count)
        lost = {"sqlite": 2, "postgres": 3}[db.kind]
        assert rows(db, "t", "n") == [(times,)] * (len(keys) - lost)
        assert len(project.rejects()) == lost * times


def test_a_row_follows_its_record_when_its_key_is_another(project, db):
    db.sql("create table t (id integer primary key, name text)")
    db.sql("insert into t values (1, 'a'), (2, 'b')")
    project.pipeline(
        origins=[db.stage(table="t", offset="none")],
        destinations=[db.stage(table="c", key="name")],
    )
    project.run()
    db.sql("update t set name = 'z' where id = 1")
    db.sql("delete from t where id = 2")
    project.run()
    assert rows(db, "c") == [(1, "z")]


def test_names_and_values_never_become_sql(project, db):
    name = "a\"; drop table kept; --'\\"
    db.sql("create table kept (n integer)")
    load(project, db.stage(table=name, key=name), [{name: name, "select": 1}, {"": 1, name: "x"}])
    assert rows(db, name) == [(name, 1)]
    assert ["is empty" in reject["reason"] for reject in project.rejects()] == [True]
    poll = watch(project.fresh(), db.stage(table=name, offset=name, key=name))
    assert [poll(), poll()] == [[{name: name, "select": 1}], []]
    assert db.has("kept")


def test_rows_that_a_table_would_refuse_are_rejects(project, pg):
    pg.sql(
        "create table t (id smallint not null, s varchar(3), at timestamptz, d numeric(4,2),"
        " doc jsonb, u uuid, b boolean)"
    )
    good = {"id": "1", "s": "äöü", "at": 1000, "d": 99.99, "doc": "x", "b": "yes"}
    bad = [{"id": None}, {"id": 40000}, {"id": 1.5}, {"s": "long"}, {"s": "\0"}, {"at": "soon"}]
    bad += [{"d": 99.999}, {"doc": {"a": "\0"}}, {"u": "nope"}, {"b": 2}, {"x" * 64: 1}]
    load(project, pg.stage(table="t"), [good] + [{**good, **change} for change in bad])
    assert rows(pg, "t", "id, s, extract(epoch from at), doc, b") == [(1, "äöü", 1, "x", True)]
    reasons = [reject["reason"] for reject in project.rejects()]
    assert [reason.split('"')[1] for reason in reasons] == [next(iter(change)) for change in bad]


def test_a_refusal_at_delivery_loses_nothing(project, db):
    db.sql("create table t (n integer check (n < 2))")
    project.write("in.ndjson", [{"n": 1}, {"n": 2}])
    project.pipeline(origins=[{"file": {"path": "in.ndjson"}}], destinations=[db.stage(table="t")])
    assert "constraint" in project.run(status=1).stderr
    db.sql("drop table t")
    project.run()
    assert rows(db, "t") == [(1,), (2,)]


def test_a_reset_clears_only_keyed_tables_that_the_pipeline_made(project, db):
    for name in ("t", "theirs"):
        db.sql(f"create table {name} (id integer primary key)")
    db.sql("insert into t values (1), (2)")
    project.pipeline(
        origins=[db.stage(table="t", offset="none")],
        destinations=[db.stage(table=name) for name in ("ours", "theirs", "replaced")],
    )
    project.run()
    db.sql("drop table replaced")
    db.sql("create table replaced as select * from t")
    db.sql("delete from t where id = 1")
    project.weir("reset", "pipeline.yaml", "--yes")
    project.run()
    assert rows(db, "ours") == [(2,)]
    assert rows(db, "theirs") == rows(db, "replaced") == [(1,), (2,)]


def test_ids_that_sqlite_reuses_are_read_or_warned_of(project):
    db = Sqlite(project)
    db.sql("create table t (id integer primary key, name text)")
    db.sql("insert into t (name) values ('a'), ('b')")
    poll = watch(project, db.stage(table="t"))
    assert ids(poll()) == [1, 2]
    assert "took its id" not in project.run().stderr
    db.sql("delete from t where id = 2")
    assert poll() == []
    db.sql("insert into t (name) values ('c')")
    assert poll() == [{"id": 2, "name": "c"}]
    db.sql("delete from t where id = 2")
    db.sql("insert into t (name) values ('d')")
    assert "took its id" in project.run().stderr


def test_a_pattern_leaves_out_the_pipelines_own_output(project, db):
    for name in ("t", "t_mine"):
        db.sql(f"create table {name} (id integer primary key)")
        db.sql(f"insert into {name} values (1)")
    project.pipeline(origins=[db.stage(tables="t*")], destinations=[db.stage(table="t_{table}")])
    project.run()
    project.run()
    assert rows(db, "t_t") == rows(db, "t_t_mine") == [(1,)]
    assert not db.has("t_t_t")


def test_a_dropped_keyed_table_is_not_made_again_from_the_changes(project, db):
    count = [{"aggregate": {"by": ["k"], "compute": {"n": "count(*)"}}}]
    load(project, db.stage(table="t"), [{"k": "a"}], count)
    db.sql("drop table t")
    project.append("in.ndjson", [{"k": "b"}])
    assert "weir reset" in project.run(status=1).stderr
    project.weir("reset", "pipeline.yaml", "--yes")
    project.run()
    assert rows(db, "t") == [("a", 1), ("b", 1)]


def test_wrong_definitions_are_named(project, db):
    db.sql("create table t (name text primary key, updated_at timestamp)")
    for options, status, message in [
        ({}, 2, "one of `table` and `tables`"),
        ({"table": "t", "lookback": "soon"}, 2, "must be a duration"),
        ({"table": "t", "offset": "updatd_at"}, 1, 'Did you mean "updated_at"'),
        ({"tables": "nothing_*"}, 1, "no table"),
    ]:
        watch(project, db.stage(**options))
        assert message in project.run(status=status).stderr


def test_a_password_is_never_shown(project, pg):
    url = pg.url.replace("@", ":hunter2@").rsplit("/", 1)[0]
    for address, status in ((url + "/absent", 1), (url + "/a?unknown=1", 2)):
        watch(project, pg.stage(table="t", url=address))
        assert "hunter2" not in project.run(status=status).stderr


CHANGE = st.tuples(st.integers(0, 7), st.sampled_from([None, "a", "b"]), st.integers(-1, 9))
FAULTS = st.sampled_from([None, "table.before_commit", "table.after_commit"])


@pytest.mark.parametrize("offset", ["none", "version"])
def test_destinations_always_equal_a_full_recompute(project, db, offset):
    """A change with the amount -1 is a delete, where the offset can see one."""
    totals = "g, count(*), sum(n), min(n), max(n)"
    compute = {"rows": "count(*)", "total": "sum(n)", "low": "min(n)", "high": "max(n)"}
    names = (f"t{number}" for number in range(10**6))

    @settings(max_examples=repeats(6))
    @given(
        st.lists(st.tuples(st.lists(CHANGE, min_size=1), FAULTS), min_size=2, max_size=4),
        st.sampled_from([{}, {"max_batch_size": 3}]),
    )
    def check(rounds, limit):
        name, place = next(names), project.fresh()
        db.sql(f"create table {name} (id integer primary key, g text, n integer, version integer)")
        place.pipeline(
            origins=[{"id": "source", **db.stage(table=name, offset=offset, **limit)}],
            processors=[{"filter": "n <> 5"}, {"aggregate": {"by": ["g"], "compute": compute}}],
            destinations=[
                db.stage(table=f"{name}_totals"),
                {"from": "source", **db.stage(table=f"{name}_copy")},
            ],
        )
        for number, (changes, fault) in enumerate(rounds):
            for key, group, amount in changes:
                db.sql(f"delete from {name} where id = %s", [key])
                if amount >= 0 or offset != "none":
                    row = [key, group, amount, number // 2]
                    db.sql(f"insert into {name} values (%s, %s, %s, %s)", row)
            if fault:
                place.run("--drain", env={"WEIR_FAULT": fault}, status=(0, -9))
            place.run("--drain")
            assert rows(db, f"{name}_copy") == rows(db, name)
            expected = db.sql(f"select {totals} from {name} where n <> 5 group by g")
            found = rows(db, f"{name}_totals")
            assert sorted(map(json.dumps, found)) == sorted(map(json.dumps, expected))

    check()
