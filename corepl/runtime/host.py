"""Answers a running model's requests for services, and words its faults."""

import ctypes
from array import array

from corepl.core.abi import ABI, WORD, Fault, float_bits
from corepl.errors import FailedTests, ModelFault
from corepl.runtime.decode import decode, show, text_at
from corepl.runtime.image import Image
from corepl.runtime.native import Fields, NativeFunction
from corepl.runtime.services import SERVICES

_HEADER = ABI["buffer.size"]

_MESSAGES = {
    Fault.INDEX: "index {0} is outside a sequence of length {1}",
    Fault.DIVISION: "division of an Int by zero",
    Fault.NAN_WEIGHT: "the log-weight is NaN here; look for 0/0, inf - inf or log of a negative",
    Fault.INFINITE_WEIGHT: "the weight is infinite here, so Z would be too",
    Fault.OVERFLOW: "arithmetic has overflowed here, before the model begins",
    Fault.LENGTH: "a sequence cannot have length {0}",
    Fault.STACK: "the recursion is too deep; does it ever end?",
    Fault.RETRIES: "the alive filter gave up after {0:,} tries, of which {1} survived this line; "
    "use -m smc-bpf, or draw values that fit the data more often",
}


class Host:
    """Serves one run."""

    def __init__(self, image: Image) -> None:
        self._image = image
        self._raised: dict[int, BaseException] = {}
        self._failed_tests: dict[int, ModelFault] = {}  # the first failure at each place
        self._callback = NativeFunction(self._serve)
        self.address = ctypes.cast(self._callback, ctypes.c_void_p).value or 0

    def close(self) -> None:
        """Drops the callback, whose cycle with this object would keep both alive."""
        del self._callback

    def _serve(
        self, context: int, name: int, layout: int, argument: int, place: int, _: int
    ) -> int:
        try:
            answer = self._answer(ctypes.string_at(name).decode(), layout, argument, place)
            fields = Fields("Context", context)
            fields["outBuffer"] = (
                _store(fields, answer) if isinstance(answer, str) else float_bits(answer)
            )
        except BaseException as error:  # raised again once the native code has unwound
            self._raised[context] = error
            return 1
        return 0

    def _answer(self, service: str, layout: int, argument: int, place: int) -> str | float:
        if service in ("show", "showExactly"):
            return show(self._image.layouts, layout, argument, exactly=service != "show")
        value = decode(self._image.layouts, layout, argument)
        if service == "failTest":
            self._failed_tests.setdefault(place, ModelFault(value, self._image.places[place]))
        elif service != "endTests":
            return SERVICES[service](value)
        elif self._failed_tests:
            raise SystemExit(1)  # which `failure` turns into a list of them
        return ""

    def failure(self, context: Fields) -> BaseException:
        """What stopped the run, after any tests that had failed by then."""
        cause, failed = self._cause(context), list(self._failed_tests.values())
        if failed and isinstance(cause, ModelFault):
            return FailedTests([*failed, cause])
        return FailedTests(failed) if failed and isinstance(cause, SystemExit) else cause

    def _cause(self, context: Fields) -> BaseException:
        fault, place = Fault(context["fault"]), self._image.places[context["faultPlace"]]
        details = context["faultA"], context["faultB"], context["faultC"]
        if fault == Fault.HOST:
            error = next(reversed(self._raised.values()))
            return ModelFault(error.message, place) if isinstance(error, ModelFault) else error
        if fault == Fault.ERROR:
            buffer, start, length = details
            return ModelFault(text_at(buffer + _HEADER + WORD * start, length), place)
        if fault == Fault.STOPPED:
            return KeyboardInterrupt()
        return ModelFault(_MESSAGES[fault].format(*details), place)


def _store(context: Fields, text: str) -> int:
    words = array("q", [0, len(text), 0, len(text), 0, 0, *map(ord, text)])
    address, size = context["top"], WORD * len(words)
    if address + size > context["limit"]:
        raise ModelFault("out of memory: there is no room for this text")
    ctypes.memmove(address, words.tobytes(), size)
    context["top"] = address + size
    return address
