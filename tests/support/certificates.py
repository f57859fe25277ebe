"""A certificate authority, and files for a client that it vouches for."""

import ssl

import trustme


class Authority:
    def __init__(self, folder):
        self._ca = trustme.CA()
        self.pem = self._ca.cert_pem.bytes()
        self.server = self._ca.issue_cert("peer.test")
        self.client = client = self._ca.issue_cert("client.test")
        self.files = {f"{part}_file": str(folder / f"{part}.pem") for part in ("ca", "cert", "key")}
        for path, blob in zip(
            self.files.values(), (self._ca.cert_pem, client.cert_chain_pems[0], client.private_key_pem), strict=True
        ):
            blob.write_to_path(path)

    def client_context(self, trusting=None):
        """It trusts this authority, or another, and shows the client's certificate."""
        context = ssl.create_default_context(cadata=(trusting or self).pem.decode())
        self.client.configure_cert(context)
        return context

    def pems(self, holder):
        """The contents of a Kubernetes TLS secret for self.server or self.client."""
        return {"ca": self.pem, "cert": holder.cert_chain_pems[0].bytes(), "key": holder.private_key_pem.bytes()}

    def server_context(self):
        """For peer.test. It asks clients for their certificate."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.server.configure_cert(context)
        self._ca.configure_trust(context)
        context.verify_mode = ssl.CERT_REQUIRED
        return context


class Mount:
    """A secret as a kubelet mounts it: each file is a link through `..data`, and that link is swapped."""

    def __init__(self, folder, **contents):
        self.folder, self._versions = folder, 0
        self.swap(**contents)
        for name in contents:
            (folder / name).symlink_to(f"..data/{name}")

    def swap(self, **contents):
        self._versions += 1
        version = self.folder / f"..{self._versions}"
        version.mkdir(parents=True)
        for name, content in contents.items():
            (version / name).write_bytes(content)
        (self.folder / "..data_tmp").symlink_to(version.name)
        (self.folder / "..data_tmp").replace(self.folder / "..data")

    def overwrite(self, **contents):
        for name, content in contents.items():
            (self.folder / name).write_bytes(content)

    def __getitem__(self, name):
        return str(self.folder / name)
