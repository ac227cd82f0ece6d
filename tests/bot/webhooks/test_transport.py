import json
import re
from datetime import UTC, datetime, timedelta

import pytest

from gatepost.bot.server.courier import deliver_now
from gatepost.bot.settings import Config
from gatepost.bot.webhooks import transport
from gatepost.engine.notices.outbox import stranded
from gatepost.engine.runs.decisions import reject
from tests.docs.reference import DOCS
from tests.support.projects import GOOD, LEAD, gatepost
from tests.support.smtp import free_port


@pytest.fixture
def hooked(project, receiver, monkeypatch):
    monkeypatch.setenv("HOOK", receiver.url)
    project.edit("sales.yml", "type: approval,", "type: approval, webhook: env:HOOK,")
    project.run()
    return project


def deliver(project, **env):
    deliver_now(project.ws, Config.from_env(env))
    return [item.error for item in stranded(project.ws) if item.error]


def test_the_body_is_fixed_and_its_ids_never_change(hooked, receiver):
    deliver(hooked)
    hooked.write("sales.csv", GOOD + "4,FR,1.00\n")
    hooked.restart()
    hooked.run()
    deliver(hooked)
    first, second = receiver.posts
    assert first.json == second.json
    assert first.json == {
        "checkpoint_id": 614780912,
        "checkpoint_name": "sign-off",
        "checkpoint_type": "approval",
        "task_sequence": 3,
        "dataview_id": 1286375288,
        "dataview_name": "sales",
        "workspace_id": 1896202558,
    }
    assert first.headers["Content-Type"] == "application/json"
    assert first.headers["X-Gatepost-Delivery"] != second.headers["X-Gatepost-Delivery"]
    assert "X-Gatepost-Signature" not in first.headers


def test_the_signature_checks_out_as_the_docs_say(hooked, receiver):
    [example] = re.findall(r"```python\n(.*?)```", (DOCS / "webhooks.md").read_text(), re.DOTALL)
    exec(example, receivers_code := {})
    hooked.clock.now = datetime.now(UTC)
    hooked.run()
    deliver(hooked, GATEPOST_WEBHOOK_SECRET="shared")
    post, is_genuine = receiver.posts[-1], receivers_code["is_genuine"]
    assert is_genuine(post.headers, post.body, b"shared")
    assert not is_genuine(post.headers, post.body + b" ", b"shared")


@pytest.mark.parametrize(
    ("answer", "seconds", "words"),
    [
        ((500, {}), 1, "answered 500"),
        ((429, {"Retry-After": "90"}), 90, "answered 429"),
        ((503, {"Retry-After": "Mon, 04 Jan 2027 06:02:00 GMT"}), 120, "answered 503"),
        ((503, {"Retry-After": "soon"}), 1, "answered 503"),
        ((404, {}), 300, "answered 404"),
        ((307, {"Location": "/elsewhere"}), 300, "redirects are not followed"),
        ("drop", 1, "broke off"),
    ],
)
def test_a_failure_is_retried_when_due_under_the_same_id(
    hooked, receiver, caplog, answer, seconds, words
):
    receiver.answers.append(answer)
    [error] = deliver(hooked)
    assert words in error and words in caplog.text
    assert "s3cret" not in error + caplog.text and "127.0.0.1" not in error + caplog.text
    hooked.clock.now += timedelta(seconds=seconds - 0.5)
    deliver(hooked)
    assert len(receiver.posts) == 1
    hooked.clock.forward(seconds=0.5)
    assert deliver(hooked) == []
    first, second = receiver.posts
    assert first.headers["X-Gatepost-Delivery"] == second.headers["X-Gatepost-Delivery"]


def test_a_late_delivery_says_that_the_request_is_settled(hooked, receiver):
    receiver.answers.append((500, {}))
    deliver(hooked)
    reject(hooked.ws, 1, LEAD, "wrong month")
    hooked.clock.forward(seconds=1)
    deliver(hooked)
    assert [post.headers["X-Gatepost-Status"] for post in receiver.posts] == ["pending", "rejected"]


def test_a_variable_must_hold_an_https_address(hooked, receiver, monkeypatch):
    monkeypatch.setenv("HOOK", receiver.url.replace("https", "http"))
    assert deliver(hooked) == [
        "The webhook's variable HOOK must be a whole address that starts with https://"
    ]


class TestTheTestCommand:
    def send(self, receiver, tmp_path, draft):
        (path := tmp_path / "draft.json").write_bytes(draft)
        return gatepost("webhook", "test", receiver.url, "--payload", path, "--json")

    def test_it_needs_no_project_and_saves_nothing(self, receiver, tmp_path):
        before = set(tmp_path.iterdir())
        receiver.answers.append((204, {}))
        outcome = gatepost("webhook", "test", receiver.url)
        assert (outcome.code, outcome.out) == (0, "Delivered: the webhook answered 204.\n")
        assert receiver.posts[0].json["checkpoint_type"] == "approval"
        assert set(tmp_path.iterdir()) == before

    def test_known_tokens_are_filled_in_and_the_rest_goes_as_written(self, receiver, tmp_path):
        names = "pipeline_name pipeline_id checkpoint_type step_name timestamp status project_name"
        tokens = json.dumps([f"{{{{{name}}}}}" for name in [*names.split(), "triggered_by"]])
        draft = (
            '\ufeff{"n": {{step_number}}, "s": "\\"#{{ step_number }} {{other}}", "x": 1.10,\r\n'
        )
        assert self.send(receiver, tmp_path, f'{draft}"all": {tokens}}}'.encode()).code == 0
        [post] = receiver.posts
        assert post.body.startswith(b'{"n": 1, "s": "\\"#1 {{other}}", "x": 1.10,')
        assert not [value for value in post.json["all"] if "{" in value or not value]

    @pytest.mark.parametrize(
        "draft", [b"[[[[[1]]]]]", b'"' + b"x" * (10 * 1024 - 2) + b'"'], ids=["deep", "large"]
    )
    def test_a_draft_at_the_limit_is_sent(self, receiver, tmp_path, draft):
        assert self.send(receiver, tmp_path, draft).json["status_code"] == 200
        assert receiver.posts[0].body == draft

    @pytest.mark.parametrize(
        ("draft", "words"),
        [
            pytest.param(b"[[[[[[1]]]]]]", "5 levels", id="six levels"),
            pytest.param(b"[" * 5000 + b"]" * 5000, "5 levels", id="thousands of levels"),
            pytest.param(b" " * 10 * 1024 + b"1", "10 KB", id="large"),
            (b'{\n"a": }', "draft.json:2: this is not JSON"),
            (b'{"a": {{other}}}', "Put an unknown token in quotes"),
            (b'{"a": NaN}', "NaN is no value"),
            (b"", "not JSON"),
            pytest.param("{}".encode("utf-16"), "Save it as UTF-8", id="UTF-16"),
        ],
    )
    def test_a_bad_draft_is_not_sent(self, receiver, tmp_path, draft, words):
        outcome = self.send(receiver, tmp_path, draft)
        assert (outcome.code, receiver.posts) == (2, [])
        assert words in outcome.json["message"]

    def test_an_error_status_is_reported(self, receiver):
        receiver.answers.append((403, {}))
        outcome = gatepost("webhook", "test", receiver.url, "--json")
        assert (outcome.code, outcome.json["status"], outcome.json["status_code"]) == (
            1,
            "failed",
            403,
        )

    def test_a_silent_receiver_is_given_up(self, receiver, monkeypatch):
        monkeypatch.setattr(transport, "TIMEOUT_SECONDS", 0.2)
        receiver.answers.append("hang")
        assert "did not answer within" in gatepost("webhook", "test", receiver.url).out

    def test_an_untrusted_certificate_gets_nothing(self, receiver, monkeypatch):
        monkeypatch.delenv("SSL_CERT_FILE")
        assert "certificate is not trusted" in gatepost("webhook", "test", receiver.url).out
        assert receiver.posts == []

    @pytest.mark.parametrize(
        ("address", "code", "words"),
        [
            ("https://127.0.0.1:{port}/s3cret", 1, "took no connection"),
            ("http://127.0.0.1:{port}/s3cret", 2, "https://"),
            ("https://[s3cret", 2, "https://"),
            ("env:GATEPOST_UNSET", 2, "GATEPOST_UNSET is not set"),
        ],
    )
    def test_a_bad_address_is_not_repeated(self, address, code, words):
        outcome = gatepost("webhook", "test", address.format(port=free_port()))
        assert outcome.code == code
        assert words in outcome.out + outcome.err and "s3cret" not in outcome.out + outcome.err
