import asyncio
import unicodedata

import pytest

from surefoot.exceptions import BadInputError, RefusedError


@pytest.mark.both_engines
async def test_of_admins_who_are_all_removed_at_once_one_stays(offline):
    users, names = offline.users, "abcdef"
    for name in names:
        await users.add(name, "admin")
    removals = [users.delete(name) if name in "ace" else users.update(name, role="manage") for name in names]
    refusals = [one for one in await asyncio.gather(*removals, return_exceptions=True) if isinstance(one, Exception)]
    assert ["is the only admin" in str(one) for one in refusals] == [True]
    assert [user.role for user in await users.list()].count("admin") == 1


@pytest.mark.both_engines
async def test_renewing_ends_the_token_its_sessions_and_its_links(offline):
    users = offline.users
    old = (await users.add("ops", "admin")).token
    session, link = await users.sign_in(old), (await users.link("ops")).partition("#")[2]
    new = (await users.renew("ops")).token
    assert (await users.with_token(new)).name == "ops"
    assert await users.with_token(old) is None
    assert await users.with_session(session) is None
    with pytest.raises(RefusedError, match="not valid"):
        await users.sign_in(link)


async def test_a_role_and_the_grant_change_apart_and_in_an_open_session(offline):
    users = offline.users
    session = await users.sign_in((await users.add("ops", "manage")).token)
    await users.update("ops", can_edit_retry_data=True)
    await users.update("ops", role="Monitor")
    user = await users.with_session(session)
    assert (user.role, user.can_edit_retry_data) == ("monitor", True)


async def test_names_are_those_that_people_have(offline):
    for name in ("O'Brien", "O\u2019Neill", "अनीता", "李", "a.b+c@d.example"):
        assert (await offline.users.add(name, "monitor")).name == name
    for name in ("", " a", "a ", "a/b", "..", "a\n", "\u0308a", "<b>", "a" * 101):
        with pytest.raises(BadInputError):
            await offline.users.add(name, "monitor")


async def test_both_spellings_of_an_accent_are_one_name(offline):
    decomposed = unicodedata.normalize("NFD", "Zoë")
    assert (await offline.users.add(decomposed, "monitor")).name == "Zoë"
    with pytest.raises(RefusedError, match="already a user"):
        await offline.users.add("Zoë", "monitor")
    await offline.users.delete(decomposed)
    assert len(await offline.audit.list(target=decomposed)) == 2
