"""A DNS server on loopback."""

import asyncio
import contextlib

import dns.message
import dns.rcode
import dns.rdatatype
import dns.rrset


class NameServer(asyncio.DatagramProtocol):
    """`zone` maps whole names to their records, such as "A 127.0.0.1", or to an error's name, such as "SERVFAIL"."""

    def __init__(self):
        self.zone = {}
        self.asked_by_tcp = False

    @contextlib.asynccontextmanager
    async def serving(self, port):
        address = "127.0.0.1", port
        self._udp, _ = await asyncio.get_running_loop().create_datagram_endpoint(lambda: self, address)
        with contextlib.closing(self._udp):
            async with await asyncio.start_server(self._serve_tcp, *address):
                yield self

    def datagram_received(self, data, address):
        question = dns.message.from_wire(data)
        answer = self._answer(question).to_wire(max_size=max(question.payload, 512), prefer_truncation=True)
        self._udp.sendto(answer, address)

    async def _serve_tcp(self, reader, writer):
        self.asked_by_tcp = True
        with contextlib.closing(writer):
            question = dns.message.from_wire(await reader.readexactly(int.from_bytes(await reader.readexactly(2))))
            writer.write(self._answer(question).to_wire(max_size=65535, prepend_length=True))

    def _answer(self, question):
        answer, asked = dns.message.make_response(question), question.question[0]
        name = str(asked.name)
        while isinstance(records := self.zone.get(name, "NXDOMAIN"), list):
            by_type = [record.split(" ", 1) for record in records]
            kind = "CNAME" if by_type and by_type[0][0] == "CNAME" else dns.rdatatype.to_text(asked.rdtype)
            if texts := [text for own_kind, text in by_type if own_kind == kind]:
                answer.answer.append(dns.rrset.from_text_list(name, 0, "IN", kind, texts))
            if kind != "CNAME":
                return answer
            name = texts[0]
        answer.set_rcode(dns.rcode.from_text(records))
        return answer
