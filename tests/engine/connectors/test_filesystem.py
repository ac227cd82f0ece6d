import gc
import os
import shutil
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import AsyncMock

import pytest

from gatepost.engine.connectors import filesystem
from gatepost.engine.errors import GatepostError


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "new.csv"
    path.write_bytes(b"new")
    return path


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def publish(file, location):
    with filesystem.staged(file, str(location)) as commit:
        commit()


def test_a_location_has_one_spelling(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "link").symlink_to("out")
    spellings = ["out/a.csv", "./out//a.csv", "link/a.csv", "out/../out/a.csv"]
    assert {filesystem.locate(tmp_path, path) for path in spellings} == {f"{tmp_path}/out/a.csv"}
    assert filesystem.locate(tmp_path, "S3://bucket/in/") == "s3://bucket/in"


def test_other_schemes_are_refused(tmp_path):
    with pytest.raises(GatepostError, match=r"cannot be reached through ftp://"):
        filesystem.locate(tmp_path, "ftp://host/a.csv")


def test_local_files_need_no_cloud_library(file):
    code = (
        "import sys, pathlib; from gatepost.engine.connectors import filesystem;"
        f"filesystem.fetch({str(file)!r}, pathlib.Path({str(file)!r} + '2'));"
        "assert 'fsspec' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_fetch_takes_the_exact_name(tmp_path):
    (tmp_path / "a[1].csv").write_text("exact")
    (tmp_path / "a1.csv").write_text("other")
    filesystem.fetch(f"{tmp_path}/a[1].csv", tmp_path / "copy")
    assert (tmp_path / "copy").read_text() == "exact"


@pytest.mark.parametrize(
    ("name", "words"),
    [("absent", "no such file"), ("", "it is a folder"), ("pipe", "not an ordinary file")],
)
def test_fetch_says_why_it_cannot(tmp_path, name, words):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(GatepostError, match=words):
        filesystem.fetch(f"{tmp_path}/{name}", tmp_path / "copy")


def test_a_copy_during_which_the_file_changed_is_thrown_away(file, tmp_path, monkeypatch):
    copy = shutil.copyfile

    def copy_while_the_sender_writes(source, into):
        copy(source, into)
        file.write_bytes(b"new and longer")

    monkeypatch.setattr(shutil, "copyfile", copy_while_the_sender_writes)
    with pytest.raises(filesystem.Changed):
        filesystem.fetch(str(file), tmp_path / "copy")
    assert not (tmp_path / "copy").exists()


def test_an_output_appears_at_the_commit_with_ordinary_permissions(file, tmp_path):
    target = tmp_path / "deep/out/a.csv"
    with filesystem.staged(file, str(target)) as commit:
        assert not target.exists()
        commit()
    assert list(target.parent.iterdir()) == [target]
    assert (target.read_bytes(), target.stat().st_mode) == (b"new", file.stat().st_mode)


def test_without_a_commit_the_old_output_stays_and_nothing_is_left(file, tmp_path):
    target = tmp_path / "old.csv"
    target.write_bytes(b"old")
    with filesystem.staged(file, str(target)):
        pass
    assert target.read_bytes() == b"old"
    assert names_in(tmp_path) == ["new.csv", "old.csv"]


def test_replacing_keeps_permissions_and_links(file, tmp_path):
    target, link = tmp_path / "old.csv", tmp_path / "latest.csv"
    target.touch(0o600)
    link.symlink_to(target)
    publish(file, link)
    assert link.is_symlink()
    assert (target.read_bytes(), stat.S_IMODE(target.stat().st_mode)) == (b"new", 0o600)


def test_the_next_publish_clears_what_a_killed_one_left(file, tmp_path):
    target = tmp_path / "out/a.csv"
    code = (
        "import os, pathlib; from gatepost.engine.connectors import filesystem\n"
        f"with filesystem.staged(pathlib.Path({str(file)!r}), {str(target)!r}): os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    assert len(names_in(target.parent)) == 1
    assert not target.exists()
    publish(file, target)
    assert names_in(target.parent) == ["a.csv"]


def test_rival_publishers_never_mix(tmp_path):
    contents = [bytes([65 + n]) * 200_000 for n in range(8)]
    for n, content in enumerate(contents):
        (tmp_path / str(n)).write_bytes(content)
    target = tmp_path / "out/a.csv"

    def publish_and_read(n):
        publish(tmp_path / str(n % 8), target)
        return target.read_bytes()

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(publish_and_read, range(32))) <= set(contents)
    assert names_in(target.parent) == ["a.csv"]


@pytest.mark.parametrize(
    ("name", "words"), [("", "it is a folder"), ("new.csv/a.csv", "a file stands where")]
)
def test_an_unwritable_output_fails_while_staging(file, tmp_path, name, words):
    with pytest.raises(GatepostError, match=words), filesystem.staged(file, f"{tmp_path}/{name}"):
        pytest.fail("staging should have failed")


def test_listing_goes_as_deep_as_asked(file, tmp_path):
    (tmp_path / "a/b").mkdir(parents=True)
    (tmp_path / "a/one").touch()
    (tmp_path / "a/b/two").touch()
    (tmp_path / "broken").symlink_to("nowhere")
    assert filesystem.list_folder(str(tmp_path)) == {"new.csv": filesystem.stamp(str(file))}
    assert set(filesystem.list_folder(str(tmp_path), 2)) == {"new.csv", "a/one"}


def test_a_missing_folder_is_not_an_empty_one(tmp_path):
    with pytest.raises(GatepostError, match="no such folder"):
        filesystem.list_folder(f"{tmp_path}/absent")


def test_the_cloud_shows_new_and_overwritten_files_at_once(bucket, tmp_path):
    folder = f"{bucket.url}/in"
    assert filesystem.list_folder(folder) == {}
    bucket.put("inbox/other.csv", b"-")
    assert filesystem.list_folder(folder) == {}
    bucket.put("in/a1.csv", b"other")
    bucket.put("in/day/b.csv", b"-")
    names = ["a[1].csv", "a b#1?.csv", "a::b.csv"]
    for content in (b"one", b"two"):
        for name in names:
            bucket.put(f"in/{name}", content)
            listing = filesystem.list_folder(folder)
            assert listing[name] == filesystem.stamp(f"{folder}/{name}")
            filesystem.fetch(f"{folder}/{name}", tmp_path / "copy")
            assert (tmp_path / "copy").read_bytes() == content
    assert set(listing) == {"a1.csv", *names}
    assert set(filesystem.list_folder(folder, 2)) == {"a1.csv", "day/b.csv", *names}
    assert set(filesystem.list_folder(bucket.url, 2)) >= {"in/a1.csv", "inbox/other.csv"}


@pytest.mark.slow
@pytest.mark.parametrize("size", [0, 3, 9_000_000])
def test_a_cloud_output_appears_only_at_the_commit(bucket, file, size):
    file.write_bytes(b"x" * size)
    bucket.put("out/a.csv", b"old")
    with filesystem.staged(file, f"{bucket.url}/out/a.csv"):
        pass
    gc.collect()
    with filesystem.staged(file, f"{bucket.url}/out/a.csv") as commit:
        assert bucket.get("out/a.csv") == b"old"
        commit()
    assert bucket.get("out/a.csv") == b"x" * size
    assert bucket.names() == ["out/a.csv"]


def test_what_the_cloud_lacks_is_named(bucket, file, tmp_path):
    with pytest.raises(GatepostError, match="no such file"):
        filesystem.fetch(f"{bucket.url}/absent.csv", tmp_path / "copy")
    for folder in (f"{bucket.url}x", f"{bucket.url}x/in"):
        with pytest.raises(GatepostError, match="no such bucket or container"):
            filesystem.list_folder(folder)
    with pytest.raises(GatepostError, match="no such bucket or container"):
        publish(file, f"{bucket.url}x/a.csv")


def test_a_listing_of_several_pages_is_whole(s3, monkeypatch):
    monkeypatch.setenv("MOTO_S3_DEFAULT_MAX_KEYS", "4")
    for number in range(10):
        s3.put(f"in/{number}.csv", b"")
    assert len(s3.names()) == 4
    assert len(filesystem.list_folder(f"{s3.url}/in")) == 10


def test_adls_addresses_reach_the_same_container(azure):
    azure.put("in/a.csv", b"")
    container = azure.url.removeprefix("az://")
    assert list(filesystem.list_folder(f"abfs://{container}/in")) == ["a.csv"]


def test_another_account_is_never_taken_for_our_own(azure, file):
    container = azure.url.removeprefix("az://")
    ours, theirs = (
        f"abfss://{container}@{account}.dfs.core.windows.net/a.csv"
        for account in ("gatepost", "partner")
    )
    with pytest.raises(GatepostError, match="not for the account partner"):
        publish(file, theirs)
    assert azure.names() == []
    publish(file, ours)
    assert azure.names() == ["a.csv"]
    assert filesystem.identity(f"{azure.url}/a.csv") == filesystem.identity(ours)
    assert filesystem.identity(theirs) != filesystem.identity(ours)


def test_a_role_that_is_limited_to_a_folder_finds_it_empty(s3, monkeypatch):
    from moto.s3.exceptions import S3ClientError
    from moto.s3.models import S3Backend

    list_objects = S3Backend.list_objects_v2

    def within_folder(self, bucket, prefix, *arguments, **options):
        if not (prefix or "").startswith("in/"):
            denial = S3ClientError("AccessDenied", "Access Denied")
            denial.code = 403
            raise denial
        return list_objects(self, bucket, prefix, *arguments, **options)

    monkeypatch.setattr(S3Backend, "list_objects_v2", within_folder)
    assert filesystem.list_folder(f"{s3.url}/in") == {}
    with pytest.raises(GatepostError, match="permission denied"):
        filesystem.list_folder(f"{s3.url}/other")


def test_without_a_key_file_googles_client_is_never_made(loopback_only, monkeypatch):
    monkeypatch.delenv("STORAGE_EMULATOR_HOST", raising=False)
    monkeypatch.delenv("GOOGLE_APPLICATION_CREDENTIALS", raising=False)
    monkeypatch.setattr("gcsfs.core.GCSFileSystem", lambda **_: pytest.fail("It was made."))
    with pytest.raises(GatepostError, match="set GOOGLE_APPLICATION_CREDENTIALS"):
        filesystem.list_folder("gs://bucket/in")


def test_a_large_google_object_is_not_fetched_in_ranges(gcs, tmp_path, monkeypatch):
    from gcsfs.core import GCSFileSystem

    monkeypatch.setattr(GCSFileSystem, "MIN_CHUNK_SIZE_FOR_CONCURRENCY", 0)
    monkeypatch.setattr(GCSFileSystem, "_get_threshold_for_disk_reads", AsyncMock(return_value=0))
    monkeypatch.setattr(GCSFileSystem, "_cat_file", AsyncMock(side_effect=ValueError("a range")))
    gcs.put("a.csv", b"whole")
    filesystem.fetch(f"{gcs.url}/a.csv", tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == b"whole"


def test_googles_telemetry_is_off(gcs):
    from gcsfs.telemetry.manager import default_usage_tracker

    assert filesystem.list_folder(gcs.url) == {}
    assert not default_usage_tracker.is_enabled()


def test_a_forbidden_folder_is_not_an_empty_one(azure, monkeypatch):
    connection = os.environ["AZURE_STORAGE_CONNECTION_STRING"]
    monkeypatch.setenv(
        "AZURE_STORAGE_CONNECTION_STRING", connection.replace("AccountKey=", "AccountKey=AAAA")
    )
    with pytest.raises(GatepostError, match=r"permission denied\. Check the AZURE_STORAGE"):
        filesystem.list_folder(f"{azure.url}/in")


def test_a_forbidden_bucket_is_not_an_empty_one(s3, monkeypatch):
    monkeypatch.setattr("moto.settings.INITIAL_NO_AUTH_ACTION_COUNT", 0)
    with pytest.raises(GatepostError, match=r"permission denied\. Check the AWS"):
        filesystem.list_folder(f"{s3.url}/in")


def test_a_missing_extra_names_the_command():
    code = (
        "import sys; sys.modules['s3fs'] = None; from gatepost.engine.connectors import filesystem;"
        "filesystem.list_folder('s3://bucket/in')"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "install '.[s3]'" in result.stderr
