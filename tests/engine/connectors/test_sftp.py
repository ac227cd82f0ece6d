import os
import stat
from datetime import UTC, datetime

import asyncssh
import pytest

from gatepost.engine.connectors import filesystem
from gatepost.engine.errors import Absent, GatepostError
from tests.support.feeds import ExampleFeed
from tests.support.sftp import PASSWORD, PASSWORD_SETTING

MANY_ROWS = b"id,total\n" + b"".join(b"%d,%d\n" % (n, n * 7) for n in range(60_000))


def publish(tmp_path, content, location):
    (tmp_path / "new").write_bytes(content)
    with filesystem.staged(tmp_path / "new", location) as commit:
        commit()


def refusal(location):
    with pytest.raises(GatepostError) as caught:
        filesystem.list_folder(location)
    return caught.value.message


def test_files_are_listed_and_fetched_by_their_exact_names(vendor, tmp_path):
    names = ["a[1].csv", "a1.csv", "a b#1?.csv", "é%20.csv"]
    for name in (*names, "day/b.csv"):
        vendor.put(f"in/{name}", name.encode())
    (vendor.root / "in/link.csv").symlink_to("a1.csv")
    (vendor.root / "in/broken.csv").symlink_to("nowhere")
    listing = filesystem.list_folder(f"{vendor.url}/in")
    assert set(listing) == {*names, "link.csv"}
    assert set(filesystem.list_folder(f"{vendor.url}/~/in", 2)) == {*listing, "day/b.csv"}
    for name in names:
        logins = vendor.logins
        filesystem.fetch(f"{vendor.url}/in/{name}", tmp_path / "copy")
        assert ((tmp_path / "copy").read_text(), vendor.logins) == (name, logins + 1)
    assert listing["link.csv"] == filesystem.stamp(f"{vendor.url}/in/a1.csv")


def test_what_the_server_lacks_is_named(vendor, tmp_path):
    vendor.put("in/a.csv", b"")
    assert "no such folder" in refusal(f"{vendor.url}/absent")
    with pytest.raises(Absent, match="no such file"):
        filesystem.fetch(f"{vendor.url}/in/b.csv", tmp_path / "copy")
    with pytest.raises(GatepostError, match="it is a folder"):
        publish(tmp_path, b"", f"{vendor.url}/in")


def test_an_unknown_host_gets_no_password_until_the_line_in_the_message_is_added(vendor):
    vendor.known_hosts.unlink()
    message = refusal(vendor.url)
    assert "host key is not known" in message
    assert vendor.host_key.get_fingerprint() in message
    assert vendor.passwords == []
    vendor.known_hosts.write_text(message.rpartition(f"{vendor.known_hosts}: ")[2])
    assert filesystem.list_folder(vendor.url) == {}


def test_a_changed_host_key_is_refused(vendor, tmp_path, monkeypatch):
    other = asyncssh.generate_private_key("ssh-ed25519").export_public_key().decode()
    (tmp_path / "hosts").write_text(f"{vendor.known_hosts_line.split()[0]} {other}")
    monkeypatch.setenv("SFTP_KNOWN_HOSTS", str(tmp_path / "hosts"))
    assert "host key has changed" in refusal(vendor.url)
    assert vendor.passwords == []


def test_a_login_gets_its_own_password_or_the_key(vendor, tmp_path, monkeypatch):
    assert "SFTP_PASSWORD_OTHER_127_0_0_1" in refusal(vendor.url.replace("acme", "other"))
    assert vendor.passwords == []
    monkeypatch.setenv(PASSWORD_SETTING, "wrong")
    assert "refused the login of acme" in refusal(vendor.url)
    monkeypatch.delenv(PASSWORD_SETTING)
    vendor.client_key.write_private_key(tmp_path / "key", "pkcs8-pem", "open sesame")
    monkeypatch.setenv("SFTP_KEY", str(tmp_path / "key"))
    assert "SFTP_KEY_PASSPHRASE" in refusal(vendor.url)
    monkeypatch.setenv("SFTP_KEY_PASSPHRASE", "open sesame")
    assert filesystem.list_folder(vendor.url) == {}


@pytest.mark.parametrize("posix_rename", [True, False])
def test_an_output_appears_whole_and_keeps_its_permissions(vendor, tmp_path, posix_rename):
    vendor.posix_rename, target = posix_rename, vendor.root / "out/deep/a.csv"
    publish(tmp_path, b"old", location := f"{vendor.url}/out/deep/a.csv")
    target.chmod(0o600)
    (tmp_path / "new").write_bytes(b"new")
    with filesystem.staged(tmp_path / "new", location):
        assert target.read_bytes() == b"old"
    assert vendor.names() == ["out/deep/a.csv"]
    publish(tmp_path, b"new", location)
    assert (target.read_bytes(), stat.S_IMODE(target.stat().st_mode)) == (b"new", 0o600)
    assert vendor.names() == ["out/deep/a.csv"]
    filesystem.remove(location)
    assert vendor.names() == []


def test_an_upload_keeps_to_the_packets_that_every_server_takes(vendor, tmp_path):
    publish(tmp_path, MANY_ROWS, f"{vendor.url}/a.csv")
    assert ((vendor.root / "a.csv").read_bytes(), vendor.largest_write) == (MANY_ROWS, 32_768)


def test_a_drop_folder_keeps_no_hidden_copy_of_what_was_replaced(vendor, tmp_path):
    vendor.posix_rename = vendor.lists = False
    vendor.put("a.csv", b"old")
    publish(tmp_path, b"new", f"{vendor.url}/a.csv")
    assert (vendor.names(), (vendor.root / "a.csv").read_bytes()) == (["a.csv"], b"new")


def test_an_old_timestamp_does_not_pass_for_settled(project, vendor):
    feed = ExampleFeed(project)
    feed.define(folder=vendor.url, settle_seconds=30)
    vendor.put("claims_2027-05-03.csv", b"id\n1\n", at=datetime(2020, 1, 1, tzinfo=UTC))
    assert "is settling" in feed.run()
    project.clock.forward(seconds=31)
    assert (first := feed.run()).status == "succeeded"

    # A correction that no listing shows is run once its batch is asked for by name.
    vendor.put("claims_2027-05-03.csv", b"id\n2\n", at=datetime(2020, 1, 1, tzinfo=UTC))
    corrected = feed.run(batch="2027-05-03")
    assert corrected.status == "succeeded" and corrected.data != first.data
    assert feed.run(batch="2027-05-03").id == corrected.id


@pytest.mark.parametrize(
    ("folder", "words"),
    [
        ("ftp://127.0.0.1/in", "cannot be reached through ftp://"),
        ("sftp://127.0.0.1/in", "sftp://USER@HOST/PATH"),
        (f"sftp://acme:{PASSWORD}@127.0.0.1/in", "password"),
        (f"sftp://acme:a/b#{PASSWORD}@127.0.0.1/in", "password"),
    ],
)
def test_validate_reports_an_address_that_cannot_be_used(project, folder, words):
    ExampleFeed(project).define(folder=folder)
    outcome = project.cli("validate")
    said = outcome.out + outcome.err
    assert outcome.code and "claims.yml:2" in said and words in said
    assert PASSWORD not in said


def test_doctor_tries_each_address(project, vendor):
    vendor.put("in/rates.csv", b"")
    rest = f"inputs: {{rates: '{vendor.url}/in/rates.csv'}}\n"
    rest += f"steps: [{{name: up, output: '{vendor.url}/new/{{date}}.csv'}}]"
    ExampleFeed(project).define(folder=f"{vendor.url}/in", rest=rest)
    assert project.cli("doctor").code == 0
    os.environ[PASSWORD_SETTING] = "wrong"
    assert project.cli("doctor").out.count("refused the login") == 3
