"""A result stays with the workflow and the run that made it, in both of the page's renderers."""

import itertools

from playwright.sync_api import expect

SEEDS = itertools.count(7000)
READY = "1 of 1 ready to post"
PANELS = ("MyopiaProtect", "MyopiaSavePhotos")


def open_protect(comfy):
    comfy.open_template("protect")
    comfy.fill({"MyopiaProtect": {"seed": next(SEEDS)}})
    comfy.look_at("MyopiaProtect", 0.8)


def expect_result(comfy):
    for kind in PANELS:
        expect(comfy.panel(kind)).to_contain_text(READY)
    comfy.page.wait_for_function("Object.values(app.nodeOutputs).some(output => output.images?.length)")


def expect_no_result(comfy):
    for kind in PANELS:
        expect(comfy.panel(kind)).to_be_visible()
        expect(comfy.panel(kind)).not_to_contain_text(READY)
        expect(comfy.panel(kind).locator("img")).to_have_count(0)
    assert not comfy.page.evaluate("Object.values(app.nodeOutputs).some(output => output.images?.length)")
    assert not comfy.page.evaluate("app.rootGraph.nodes.some(node => node.imgs?.length)")


def test_a_result_waits_for_its_own_workflow(comfy, page):
    open_protect(comfy)
    own_tab = page.evaluate("app.extensionManager.workflow.activeWorkflow.filename")
    comfy.start()
    comfy.open_template("protect")  # in a tab of its own, with the same ids for its nodes
    comfy.look_at("MyopiaProtect", 0.8)
    comfy.finish()
    page.wait_for_timeout(1000)  # for a stray result to arrive
    expect_no_result(comfy)
    page.locator(".workflow-tab").get_by_text(own_tab, exact=True).click()
    expect_result(comfy)


def test_a_reload_and_a_cached_run_restore_the_result(comfy, page):
    open_protect(comfy)
    comfy.run()
    expect_result(comfy)
    comfy.reload()
    comfy.look_at("MyopiaProtect", 0.8)
    expect_result(comfy)
    comfy.run()
    page.wait_for_timeout(500)  # the panels are cleared when a run starts
    expect_result(comfy)


def test_a_failed_run_clears_the_result_and_shows_our_sentence(comfy, page):
    open_protect(comfy)
    comfy.run()
    expect_result(comfy)
    page.evaluate("app.rootGraph.nodes.find(node => node.type === 'MyopiaProtect').mode = 4")  # bypassed
    comfy.start()
    assert "make sure that Protect is not bypassed" in comfy.ending()
    error = comfy.panel("MyopiaSavePhotos").get_by_role("alert")
    expect(error).to_contain_text("make sure that Protect is not bypassed")
    expect(error).to_be_in_viewport(ratio=0.99)
    assert error.evaluate("box => box.scrollHeight <= box.clientHeight + 1")
    toast = page.locator(".p-toast-message", has_text="make sure that Protect is not bypassed")
    expect(toast).to_be_visible()
    expect_no_result(comfy)

    page.evaluate("app.rootGraph.nodes.find(node => node.type === 'MyopiaProtect').mode = 0")
    comfy.start()
    expect(toast).to_have_count(0, timeout=5000)  # long before it would fade by itself
    comfy.finish()
    expect_result(comfy)
