from playwright.sync_api import expect

from tests.support.graphs import chain, n


def test_a_wrong_token_is_refused_and_the_right_one_leads_to_the_page_asked_for(signed_out_page, token, refusals):
    page = signed_out_page
    refusals.add(401)
    page.goto("/#/workflows")
    page.get_by_label("API token").fill("wrong €")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("did not accept")
    page.get_by_label("API token").fill(token)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Workflows", exact=True)).to_be_visible()


def test_a_link_with_a_wrong_token_asks_for_another(signed_out_page, refusals):
    refusals.add(401)
    signed_out_page.goto("/#token=stale")
    expect(signed_out_page.get_by_role("alert")).to_contain_text("did not accept")


def test_the_token_leaves_the_url_and_is_kept_until_signing_out(page, token):
    assert token not in page.url
    page.reload()
    page.get_by_role("button", name="Sign out").click()
    page.reload()
    expect(page.get_by_label("API token")).to_be_visible()


def test_the_theme_follows_the_system_until_one_is_chosen(page):
    page.emulate_media(color_scheme="dark")
    page.get_by_role("button", name="Switch to light mode").click()
    page.reload()
    expect(page.locator("html")).to_have_attribute("data-theme", "light")


def test_a_workflow_shows_its_trigger_and_versions_and_can_be_deleted(page, api):
    name, tick = "reports/new year? 100%", n("tick", "trigger.cron", expression="0 0 1 1 *")
    api.post("/api/workflows", json=chain(tick, n("old", "merge"), name=name))
    saved = api.post("/api/workflows", json=chain(tick, n("new", "merge"), name=name)).json()
    page.get_by_role("link", name="Workflows").click()
    row = page.get_by_role("row").filter(has_text=name)
    expect(row).to_contain_text("0 0 1 1 *")
    expect(row.locator(f'time[datetime="{saved["triggers"][0]["nextAt"]}"]:visible')).to_be_visible()
    row.get_by_role("link").click()
    expect(page.get_by_title("new", exact=True)).to_be_visible()
    page.get_by_label("Versions").get_by_role("link", name="v1").click()
    expect(page.get_by_title("old", exact=True)).to_be_visible()
    page.get_by_role("button", name="Delete").click()
    page.get_by_role("button", name="Delete workflow").click()
    expect(page.get_by_role("heading", name="Workflows", exact=True)).to_be_visible()
    assert name not in [each["name"] for each in api.get("/api/workflows").json()]


def test_a_run_starts_with_json_input(page, api):
    api.post("/api/workflows", json=chain(n("add", "probe.add"), name="adder"))
    page.goto("/#/workflows")
    page.get_by_role("button", name="Run adder").click()
    page.get_by_role("textbox", name="Input").fill("{oops")
    page.get_by_role("button", name="Start run").click()
    expect(page.get_by_role("alert")).to_contain_text("Input is not JSON")
    page.get_by_role("textbox", name="Input").fill(str(2**64))
    page.get_by_role("button", name="Start run").click()
    expect(page.get_by_role("region", name="Output")).to_contain_text(str(2**64 + 1))
