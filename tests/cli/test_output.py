from corpus_assets.cli import output


def capture_lines(print_function, *arguments):
    with output.out.capture() as captured:
        print_function(*arguments)
    return [line.rstrip() for line in captured.get().splitlines()]


def test_print_table_matches_rich_layout():
    table = (["名字", "count", "note"], [["中文 [bold]", "1,000", ""], ["a\x1bb", "7", "long enough"]], ["count"])
    assert capture_lines(output.print_table, *table) == capture_lines(output._print_wrapped_table, *table)


def test_print_table_wraps_wide_table():
    lines = capture_lines(output.print_table, ["url"], [["x" * 3 * output.out.width]])
    assert max(map(len, lines)) <= output.out.width
    assert "".join(lines).count("x") == 3 * output.out.width
