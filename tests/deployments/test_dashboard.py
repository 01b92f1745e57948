import re

from playwright.sync_api import expect

from tests.browser import open_page


def test_a_run_is_started_from_the_form_and_a_task_s_table_and_figure_open(cluster, months, tmp_path):
    address = f"http://127.0.0.1:{cluster.port}"
    expect.set_options(timeout=30_000)
    with open_page() as page:
        page.goto(f"{address}/deployments/deployment/{cluster.deployment('subground-perplexity/perplexity')['id']}/run")
        expect(page.get_by_text("The store: an absolute path on the workers")).to_be_visible()
        page.get_by_label("Run Name").fill("from the form")
        page.screenshot(path=tmp_path / "form.png")
        with page.expect_response("**/create_flow_run") as created:
            page.get_by_role("button", name="Submit").click()
        run = created.value.json()
        assert cluster.ended(run["id"])["state_type"] == "COMPLETED"
        tasks = {task["name"]: task["id"] for task in cluster.tasks(run["id"])}

        def open_artifact(task, title):
            page.goto(f"{address}/runs/task-run/{tasks[task]}?tab=Artifacts")
            page.get_by_text(f"{task}: {title}").click()

        open_artifact("perplexity.selection", "Rows dropped")
        expect(page.get_by_role("cell", name=re.compile("deleted or removed")).first).to_be_visible()
        page.screenshot(path=tmp_path / "table.png")
        open_artifact("perplexity.finetuning", "loss.png")
        expect(figure := page.get_by_role("img", name="loss.png")).to_be_visible()
        assert figure.evaluate("image => image.naturalWidth") > 300
        page.screenshot(path=tmp_path / "figure.png")
        assert [url for url in page.requests if not url.startswith((address, "data:", "blob:"))] == []


def test_the_form_refuses_what_a_run_could_not_use(cluster):
    path = f"/deployments/{cluster.deployment('subground-solar/solar')['id']}/create_flow_run"
    for wrong in ({"store": "relative"}, {"profile": "papers"}, {"methods": ["guess"]}, {"settings": ["no value"]}):
        assert cluster.api.post(path, json={"parameters": wrong}).status_code == 409


def test_a_prediction_shows_its_verdict_and_values_but_no_comment(cluster, months):
    story = "AITA for skipping my sister's wedding?\nI had promised to come, but I took a job abroad."
    run = cluster.start("subground-predict/predict", redditor="Redditor 1", story=story)
    assert cluster.ended(run)["state_type"] == "COMPLETED"
    shown = {each["description"]: each["data"] for each in cluster.find("artifacts", flow_runs={"id": {"any_": [run]}})}
    assert set(shown) == {"Verdict", "Values in conflict"}
    assert "acceptable" in shown["Verdict"]
    assert "comment" not in shown["Verdict"]
