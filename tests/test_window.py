"""window: tumbling, overlapping and sessions, by event time and by the clock."""

import random
from collections import defaultdict
from datetime import datetime

import pytest

from support import SANITIZED, require_tool

SUMMARY = {"aggregate": {"by": "k", "compute": {"n": "count(*)", "opener": "first(t)"}}}
FAR = {"t": 10**9, "k": "far"}


def windowed(project, window, *after, batch_size=100_000):
    project.pipeline(
        mode="streaming",
        interval="10ms",
        origins=[{"file": {"path": "in.ndjson", "max_batch_size": batch_size}}],
        processors=[{"window": window}, *after],
        destinations=[{"file": {"path": "out.ndjson", "mode": "append"}}],
    )


def milliseconds(text):
    return round(datetime.fromisoformat(text).timestamp() * 1000)


def rows(project, *fields):
    return [
        (milliseconds(row["window_start"]), milliseconds(row["window_end"]), *map(row.get, fields))
        for row in project.records("out.ndjson")
    ]


def feed(project, *times):
    project.append("in.ndjson", [{"t": time, "k": "a"} for time in times])
    project.run("--drain")


def events(seed, count=300):
    """In order of time, give or take 50 ms, from before the epoch."""
    rng = random.Random(seed)
    return [{"t": n * 7 - 500 + rng.randrange(50), "k": rng.choice("abc")} for n in range(count)]


def fixed_windows(records, size, every):
    found = defaultdict(list)
    for row in records:
        for start in range(row["t"] // every * every, row["t"] - size, -every):
            found[start, start + size, row["k"]].append(row["t"])
    return sorted((*key, len(times), times[0]) for key, times in found.items())


def sessions(records, gap):
    for k in "abc":
        times = [row["t"] for row in records if row["k"] == k]
        starts = sorted({t for t in times if not any(t - gap < other < t for other in times)})
        for start, stop in zip(starts, [*starts[1:], FAR["t"]]):
            inside = [t for t in times if start <= t < stop]
            yield start, max(inside) + gap, k, len(inside), inside[0]


@pytest.mark.parametrize(("size", "every"), [(100, 100), (300, 100), (250, 100)])
def test_fixed_windows(project, size, every):
    records = events(size)
    project.write("in.ndjson", [*records, FAR])
    window = {"size": f"{size}ms", "every": f"{every}ms", "time": "t", "lateness": "50ms"}
    windowed(project, window, SUMMARY, batch_size=37)
    project.run("--drain")
    assert rows(project, "k", "n", "opener") == fixed_windows(records, size, every)


@pytest.mark.parametrize("batch_size", [13, 1000])
def test_sessions(project, batch_size):
    records = events(batch_size)
    project.write("in.ndjson", [*records, FAR])
    window = {"gap": "30ms", "by": "k", "time": "t", "lateness": "50ms"}
    windowed(project, window, SUMMARY, batch_size=batch_size)
    project.run("--drain")
    assert sorted(rows(project, "k", "n", "opener")) == sorted(sessions(records, 30))


def test_a_record_for_a_closed_window_is_a_reject(project):
    windowed(project, {"size": "1s", "time": "t", "lateness": "100ms"})
    feed(project, 500, 1099, "soon", None)
    feed(project, 10)
    assert rows(project) == []
    feed(project, 1100)
    feed(project, 999)
    assert rows(project, "t") == [(0, 1000, 500), (0, 1000, 10)]
    reasons = [reject["reason"] for reject in project.rejects()]
    assert ["must be a time" in reason for reason in reasons] == [True, True, False]
    assert "closed" in reasons[2]


def test_a_record_for_a_closed_session_is_a_reject(project):
    windowed(project, {"gap": "100ms", "time": "t"})
    feed(project, 0, 140)
    feed(project, 90, 110)
    feed(project, 1000)
    assert rows(project, "t") == [(0, 100, 0), (110, 240, 140), (110, 240, 110)]
    assert len(project.rejects()) == 1


@pytest.mark.parametrize("window", [{"size": "100ms"}, {"gap": "30ms", "by": "k"}])
def test_open_windows_survive_a_crash_at_every_point(project, window):
    records = events(1, 40)
    expected = (
        sorted(sessions(records, 30)) if "gap" in window else fixed_windows(records, 100, 100)
    )

    def halfway():
        trial = project.fresh()
        windowed(trial, window | {"time": "t", "lateness": "50ms"}, SUMMARY)
        trial.write("in.ndjson", records[:20])
        trial.run("--drain")
        trial.append("in.ndjson", records[20:])
        return trial

    traced = halfway()
    traced.run("--drain", env={"WEIR_FAULT_TRACE": str(traced / "points")})
    points = set(traced.read("points").split())
    assert len(points) > 3
    for point in sorted(points):
        trial = halfway()
        trial.run("--drain", env={"WEIR_FAULT": point}, status=-9)
        trial.append("in.ndjson", [FAR])
        trial.run("--drain")
        assert sorted(rows(trial, "k", "n", "opener")) == expected, point


@pytest.mark.parametrize(
    "window",
    [{"size": "50ms"}, {"gap": "50ms"}, {"size": "1h", "time": "t", "idle_timeout": "50ms"}],
)
def test_the_clock_closes_a_window_with_no_further_input(project, window):
    project.write("in.ndjson", [{"t": 1, "k": "a"}, {"t": 2, "k": "a"}])
    windowed(project, window, SUMMARY)
    process = project.start()
    process.wait_for(lambda: project.records("out.ndjson"))
    process.stop()
    assert [row["n"] for row in project.records("out.ndjson")] == [2]


def test_dedupe_and_rank_work_on_a_whole_window(project):
    top = {"rank": {"order": "t desc", "limit": 2}}
    windowed(project, {"size": "1s", "time": "t"}, {"dedupe": {"by": "t"}}, top, batch_size=1)
    feed(project, 1, 3, 3, 2, 1001, 1001, 2000)
    assert rows(project, "t", "rank") == [(0, 1000, 3, 1), (0, 1000, 2, 2), (1000, 2000, 1001, 1)]


def test_joined_windows_are_released_in_step(project):
    window = {"size": "1s", "time": "t"}
    project.pipeline(
        mode="streaming",
        origins=[{"id": side, "file": {"path": f"{side}.ndjson"}} for side in "ab"],
        processors=[
            *({"id": f"{side}w", "from": side, "window": window} for side in "ab"),
            {
                "from": ["aw", "bw"],
                "join": {"on": ["k", "window_start", "window_end"], "type": "full"},
            },
        ],
        destinations=[{"file": {"path": "out.ndjson"}}],
    )
    project.write("a.ndjson", [{"t": t, "k": 1} for t in (1, 1001, 5000)])
    project.write("b.ndjson", [{"t": 2, "k": 1}])
    project.run("--drain")
    assert rows(project) == []
    project.append("b.ndjson", [{"t": t, "k": 1} for t in (3, 2000)])
    project.run("--drain")
    assert rows(project, "t", "right_t") == [
        (0, 1000, 1, 2),
        (0, 1000, 1, 3),
        (1000, 2000, 1001, None),
    ]


def test_sessions_that_a_join_holds_back_go_on_once(project):
    window = {"gap": "30ms", "by": "k", "time": "t", "lateness": "50ms"}
    project.pipeline(
        mode="streaming",
        origins=[{"id": side, "file": {"path": f"{side}.ndjson"}} for side in "ab"],
        processors=[
            *({"id": f"{side}w", "from": side, "window": window} for side in "ab"),
            {"from": ["aw", "bw"], "join": {"on": "k", "type": "left"}},
            SUMMARY,
        ],
        destinations=[{"file": {"path": "out.ndjson", "mode": "append"}}],
    )
    records = events(5)
    project.write("a.ndjson", [*records, FAR])
    for time in (-300, 0, 700, FAR["t"]):
        project.append("b.ndjson", [{"t": time, "k": "other"}])
        project.run("--drain")
        closed = [session for session in sessions(records, 30) if session[1] <= time - 50]
        assert sorted(rows(project, "k", "n", "opener")) == sorted(closed)


@pytest.mark.soak
@pytest.mark.skipif(SANITIZED, reason="a sanitizer has memory of its own")
def test_a_backlog_of_sessions_keeps_to_its_memory(project):
    count = 600_000
    records = ({"t": n * 7, "k": f"user{n * 7919 % count}"} for n in range(count))
    project.write("in.ndjson", [*records, FAR])
    windowed(project, {"gap": "1s", "by": "k", "time": "t"}, SUMMARY, batch_size=2 * count)
    timer = (require_tool("time"), "-o", "peak", "-f", "%M")
    project.run("--drain", "--memory", "32MiB", prefix=timer)
    assert project.read("out.ndjson").count("\n") == count
    assert int(project.read("peak")) < 32 << 10


def test_a_backlog_of_sessions_is_delivered_in_few_frames(project):
    """The spool holds a few bytes in memory for each frame."""
    count = 5000
    windowed(project, {"gap": "1s", "by": "k", "time": "t"}, SUMMARY)
    project.write("in.ndjson", [*({"t": n, "k": n * 7 % count} for n in range(count)), FAR])
    project.write("out.ndjson", "")
    project.run("--drain", env={"WEIR_FAULT_TRACE": str(project / "points")})
    assert rows(project, "k") == [(n, n + 1000, n * 7 % count) for n in range(count)]
    assert 0 < project.read("points").count("file.frame_written") < count / 20


@pytest.mark.parametrize(
    ("window", "message"),
    [
        ({"time": "t"}, "either size or"),
        ({"size": "1s", "every": "2s"}, "in no window"),
        ({"size": "1s", "by": "k"}, "by goes with gap"),
        ({"size": "1s", "idle_timeout": "1s"}, "goes with time"),
    ],
)
def test_wrong_windows_are_refused(project, window, message):
    windowed(project, window)
    assert message in project.refused()


def test_a_window_needs_streaming_mode(project):
    windowed(project, {"size": "1s"})
    assert "streaming" in project.refused("--mode", "batch")
