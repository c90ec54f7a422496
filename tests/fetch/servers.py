"""Servers on loopback for the protocols that the test web does not speak."""

import asyncio
import contextlib
import datetime
import ipaddress
import socket
import ssl
import threading
import warnings
from base64 import b64encode

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


def write_certificate(path):
    """A self-signed certificate for 127.0.0.1 and site.test, with its key."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=site.test")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    names = [x509.DNSName("site.test"), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(certificate.public_bytes(pem) + private)
    return path


def server_tls(certificate, version=None):
    """A server's context, whose `greetings` lists the name asked for in each handshake that began."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    context.greetings = []
    context.sni_callback = lambda _, name, __: context.greetings.append(name)
    if version:
        context.set_ciphers("ALL:@SECLEVEL=0")
        with warnings.catch_warnings(action="ignore"):
            context.minimum_version = context.maximum_version = version
    return context


@contextlib.contextmanager
def refusing_port():
    """A port that is ours, and on which nobody listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


class Servers:
    """Runs servers on a thread."""

    def __init__(self):
        self._loop = asyncio.new_event_loop()
        self._servers = []
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def start(self, talk, tls=None, host="127.0.0.1"):
        """Serve each connection with `await talk(reader, writer)`. Returns the port."""

        async def serve(reader, writer):
            with contextlib.suppress(OSError, EOFError, asyncio.CancelledError), contextlib.closing(writer):
                await talk(reader, writer)

        self._servers.append(self._run(asyncio.start_server(serve, host, 0, ssl=tls)))
        return self._servers[-1].sockets[0].getsockname()[1]

    def ftp(self, folder, login=None):
        import aioftp

        server = aioftp.Server([aioftp.User(*(login or ()), base_path=folder)])
        self._run(server.start("127.0.0.1", 0))
        self._servers.append(server.server)
        return server.server_port

    def close(self):
        async def shut_down():
            for server in self._servers:
                server.close()
            tasks = asyncio.all_tasks() - {asyncio.current_task()}
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            await asyncio.sleep(0)

        self._run(shut_down())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()


async def _relay(reader, writer, port, first=b""):
    """Join a client to a port of 127.0.0.1, whichever host it asked for."""

    async def copy(source, sink):
        with contextlib.suppress(OSError), contextlib.closing(sink):
            while data := await source.read(65536):
                sink.write(data)
                await sink.drain()

    far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
    far_writer.write(first)
    await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))


class HttpProxy:
    def __init__(self, login=None):
        self._token = login and b64encode(login.encode())
        self.heads = []

    async def __call__(self, reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        self.heads.append(head)
        method, target, _ = head.split(b" ", 2)
        if self._token and self._token not in head:
            writer.write(b"HTTP/1.1 407 Who\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
        elif method == b"CONNECT":
            writer.write(b"HTTP/1.1 200 Joined\r\n\r\n")
            await _relay(reader, writer, int(target.rpartition(b":")[2]))
        else:
            await _relay(reader, writer, int(target.split(b"/")[2].rpartition(b":")[2]), head)


class SocksProxy:
    def __init__(self, login=None):
        self._login = login
        self.destinations = []

    async def __call__(self, reader, writer):
        async def counted():
            return await reader.readexactly((await reader.readexactly(1))[0])

        await reader.readexactly(1)
        method = 2 if self._login else 0
        if method not in await counted():
            writer.write(b"\5\xff")
            return
        writer.write(bytes([5, method]))
        if self._login:
            await reader.readexactly(1)
            is_right = (await counted() + b":" + await counted()).decode() == self._login
            writer.write(b"\1\0" if is_right else b"\1\1")
        kind = (await reader.readexactly(4))[3]
        host = (await counted()).decode() if kind == 3 else socket.inet_ntoa(await reader.readexactly(4))
        port = int.from_bytes(await reader.readexactly(2))
        self.destinations.append((host, port))
        writer.write(b"\5\0\0\1\0\0\0\0\0\0")
        await _relay(reader, writer, port)
