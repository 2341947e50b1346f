"""Uvicorn's HTTP, with a limit on a request's head: it would keep an endless header in memory."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from app.common import limits


class Protocol(HttpToolsProtocol):
    _head_bytes = 0

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        head_is_whole = self.scope is not None and "path" in self.scope
        self._head_bytes = 0 if head_is_whole else self._head_bytes + len(data)
        if self._head_bytes > limits.HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The address and headers are over {limits.HEAD_BYTES >> 10} KiB.")
