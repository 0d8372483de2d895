import _thread
import threading

import pytest

from pslpy.data.store import Store


def test_ctrl_c_during_a_query_is_a_keyboard_interrupt():
    store, timer = Store(), threading.Timer(0.2, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        store.fetch("SELECT count(*) FROM range(1e12::BIGINT) WHERE hash(range) % 7 = 1")
