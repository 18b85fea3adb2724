import stat

import pytest

from myopia_core.errors import MyopiaError
from myopia_core.marks.keys import Keyring, create_key, load_key


def test_a_key_is_private_new_each_time_and_never_overwritten(tmp_path):
    first, second = (create_key(tmp_path / name) for name in "ab")
    assert first != second and stat.S_IMODE((tmp_path / "a").stat().st_mode) == 0o600
    with pytest.raises(MyopiaError, match="never overwritten"):
        create_key(tmp_path / "a")
    assert load_key(tmp_path / "a") == first and sorted(each.name for each in tmp_path.iterdir()) == ["a", "b"]
    assert repr(first) == "Key()"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_key_that_went_through_an_editor_or_a_mail_is_the_same_key(tmp_path, encoding):
    key = create_key(file := tmp_path / "me.key")
    text = file.read_text()
    for variant in (text.replace("\n", " \r\n"), f"\n{text.upper().strip()}", f"{text[:40]}\n\xa0{text[40:]}"):
        file.write_bytes(variant.encode(encoding))
        assert load_key(file) == key


def test_no_damage_gives_another_key_and_no_error_quotes_the_file(tmp_path):
    secret = create_key(file := tmp_path / "me.key").secret.hex()
    text = file.read_text()
    changed = [text[:place] + "01"[text[place] == "0"] + text[place + 1 :] for place in range(len(text))]
    for damaged in [*changed, text[:50], text * 2, ""]:
        file.write_text(damaged)
        with pytest.raises(MyopiaError, match=r"damaged|not a MYOPIA key|newer MYOPIA") as error:
            load_key(file)
        assert secret[:8] not in str(error.value) and secret[-8:] not in str(error.value)


def test_a_keyring_makes_a_key_only_when_asked_and_no_name_leads_out_of_it(tmp_path):
    keys = Keyring(tmp_path / "keys")
    key = keys.load("Zoë s", create=True)
    assert keys.load("Zoë s", create=True) == key
    with pytest.raises(MyopiaError, match=r"no key named 'Zoe'\. The keys here: Zoë s"):
        keys.load("Zoe")
    for name in ("", "../out", "/etc/x", "a/b", "a\\b", "..", "c:", "a\0", "a\n", "x" * 65):
        with pytest.raises(MyopiaError, match="name has"):
            keys.load(name, create=True)
    assert [each.name for each in tmp_path.rglob("*.key")] == ["Zoë s.key"]
