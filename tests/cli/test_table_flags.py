async def test_the_flags_say_how_to_read_a_table(shell):
    rows = "id\ttotal\tpaid\tplaced\nä\t1.234,5\tja\tJan 31, 2026\nEnde\n"
    (shell.folder / "in.csv").write_text(rows, "utf-16")
    options = ["--encoding", "utf-16", "--delimiter", "\\t", "--skip-footer", "1", "--decimal", ","]
    types = ["--types", "placed=%b %d, %Y,total=number", "--types", "paid=boolean"]
    await shell.run("records", "import", "orders", "in.csv", *options, *types)
    record = {"id": "ä", "total": 1234.5, "paid": True, "placed": "2026-01-31"}
    assert await shell.json("records", "list", "orders") == [record]
