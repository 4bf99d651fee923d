"""One state of the repository, with its skills, their contracts and their bundles."""

from functools import cached_property

from aeval.config.file import Config
from aeval.examine.bundles import Bundler
from aeval.examine.catalogue import Catalogue
from aeval.examine.contracts.reader import ContractReader
from aeval.examine.snapshots import Snapshot


class Revision:
    def __init__(self, snapshot: Snapshot, config: Config) -> None:
        self.snapshot, self.platforms = snapshot, config.platforms
        self.catalogue = Catalogue(snapshot, config.exclude, config.hosts)
        self.contracts = ContractReader(self.catalogue, config.defaults)

    @cached_property
    def bundler(self) -> Bundler:
        return Bundler(self.contracts)
