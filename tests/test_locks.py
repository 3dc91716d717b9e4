from concurrent.futures import ThreadPoolExecutor

from glyphmatch._utils.locks import sole_writer


def test_no_update_is_lost_and_nothing_is_left_behind(tmp_path):
    counter = tmp_path / "counter"
    counter.write_text("0")

    def count(_):
        with sole_writer(counter):
            counter.write_text(str(int(counter.read_text()) + 1))

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(count, range(200)))
    assert counter.read_text() == "200"
    assert list(tmp_path.iterdir()) == [counter]
