from experiments.cli import downloads


def test_each_file_gets_one_line_off_a_terminal(capsys):
    with downloads.shown() as report:
        for name in "ab":
            for done in range(4):
                report(f"Downloading {name}", done, 3)
    assert capsys.readouterr() == ("", "Downloading a\nDownloading b\n")
