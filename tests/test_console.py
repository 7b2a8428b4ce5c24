"""The console, in Chromium, against a live server."""

import pytest
from playwright.sync_api import expect, sync_playwright

from support import Server, require_tool
from support.environment import DEADLINE_SECONDS
from support.guests import c_guest

expect.set_options(timeout=DEADLINE_SECONDS * 1000)
MARKUP = "<img src=x onerror=\"document.title='run'\"><b>bold</b>"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        made = playwright.chromium.launch(
            executable_path=require_tool("chromium"), timeout=DEADLINE_SECONDS * 1000
        )
        yield made
        made.close()


@pytest.fixture
def page(browser):
    """Fails the test on a script error, or a request for anything but the console's own routes."""
    made, problems, requests = browser.new_page(), [], []
    made.set_default_timeout(DEADLINE_SECONDS * 1000)
    made.on("pageerror", lambda error: problems.append(error))
    made.on("request", lambda request: requests.append(request.url))
    yield made
    made.close()
    assert problems == []
    assert [url for url in requests if not url.startswith("http://127.0.0.1:")] == []


def deploy(project, amount="cast(amount as integer)", status=0, **settings):
    project.pipeline(
        name="orders",
        origins=[{"file": {"path": "in.ndjson"}}],
        processors=[{"set": {"amount": amount}}],
        destinations=[{"file": {"path": "out.ndjson"}}],
        **{"mode": "streaming", "interval": "20ms", **settings},
    )
    project.weir("deploy", "pipeline.yaml", status=status)


def test_stop_and_start_by_keyboard(project, server, page):
    project.write("in.ndjson", [{"amount": 1}])
    page.goto(server.url)
    expect(page.get_by_text("None yet")).to_be_visible()
    deploy(project)
    page.get_by_role("link", name="orders").press("Enter")
    expect(page.get_by_role("region", name="Stages")).to_contain_text("1 in, 1 out")
    expect(page.get_by_role("region", name="Offsets")).to_contain_text("in.ndjson")
    page.keyboard.press("Tab")
    expect(page.get_by_role("button", name="Stop")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator(".state")).to_have_text("stopped")
    project.append("in.ndjson", [{"amount": 2}])
    expect(page.get_by_role("button", name="Start", disabled=False)).to_be_focused()
    page.keyboard.press("Enter")
    server.process.wait_for(lambda: len(project.records("out.ndjson")) == 2)
    server.kill()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")


def test_a_failure_shows_its_hint(project, server, page):
    deploy(project, mode="batch", status=None)
    page.goto(f"{server.url}/_weir/#/pipelines/orders")
    expect(page.locator(".state")).to_have_text("failed")
    error = page.get_by_role("region", name="Last error")
    expect(error).to_contain_text("there is no file")
    expect(error).to_contain_text("Hint: A relative path starts")
    project.write("in.ndjson", [{"amount": 1}])
    page.get_by_role("button", name="Start").click()
    expect(error).to_be_hidden()
    page.goto(f"{server.url}/_weir/#/pipelines/absent")
    expect(page.get_by_text("no such pipeline")).to_be_visible()


def test_a_reject_is_shown_as_text_and_replayed(project, server, page):
    project.write("in.ndjson", [{"amount": 1}, {"amount": MARKUP}])
    deploy(project)
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(f"{server.url}/_weir/#/pipelines/orders")
    rejects = page.get_by_role("region", name="Rejects")
    expect(rejects).to_contain_text("<b>bold</b>")
    assert page.locator("main img, main b").count() == 0
    assert page.locator("html").evaluate("root => root.scrollWidth") <= 360
    for label in ("Stages", "Offsets", "Rejected records"):
        group = page.get_by_role("group", name=label)
        assert group.evaluate("group => group.scrollWidth <= group.clientWidth + 1"), label
    deploy(project, amount="try_cast(amount as integer)")
    page.get_by_role("button", name="Replay").click()
    expect(rejects).to_contain_text("None.")
    assert project.records("out.ndjson") == [{"amount": 1}, {"amount": None}]


def test_a_transform_shows_its_module_s_log(server, page):
    for topic in ("in", "out"):
        server.weir("topic", "create", topic)
    words = ["--file", c_guest("obey.c"), "--name", "t", "-i", "in", "-o", "out"]
    server.weir("transform", "deploy", *words)
    server.weir("topic", "produce", "in", stdin="print\n")
    page.goto(server.url)
    page.get_by_role("row").filter(has_text="Wasm transform").get_by_role("link").click()
    expect(page.get_by_role("region", name="Module logs")).to_contain_text("careful")
    expect(page.get_by_role("region", name="Module logs")).to_contain_text("hello \\x1b[1mworld")


def test_an_elasticsearch_transform_is_listed_and_started_in_the_dark(server, page):
    server.post("/logs/_doc", {"host": "a"})
    pivot = {
        "group_by": {"host": {"terms": {"field": "host.keyword"}}},
        "aggs": {"hits": {"value_count": {"field": "host.keyword"}}},
    }
    definition = {"source": {"index": "logs"}, "dest": {"index": "hosts"}, "pivot": pivot}
    server.put("/_transform/hosts", definition)
    page.emulate_media(color_scheme="dark")
    page.goto(server.url)
    page.get_by_role("row").filter(has_text="Elasticsearch transform").get_by_role("link").click()
    page.get_by_role("button", name="Start").click()
    server.process.wait_for(lambda: server.get("/hosts/_count", status=None).json().get("count"))
    expect(page.locator("body")).to_have_css("background-color", "rgb(16, 23, 27)")
    page.get_by_role("link", name="All pipelines").click()
    expect(page.get_by_role("heading", name="Pipelines")).to_be_visible()


def test_sign_in(project, page):
    token = "a-token-for-the-console"
    server = Server(project, env={"WEIR_TOKEN": token}).start()
    page.goto(f"{server.url}/_weir/")
    page.get_by_label("Token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_text("was refused")).to_be_visible()
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Pipelines")).to_be_visible()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
