"""`python -m subground.sample [FOLDER]` remakes the sample's dump files."""

import argparse
from pathlib import Path

from subground.sample import FOLDER
from subground.sample.files import sample_records, write_dumps

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Write the synthetic sample as dump files.")
    parser.add_argument("folder", type=Path, nargs="?", default=FOLDER, help="by default, the package's own")
    for path in write_dumps(parser.parse_args().folder, *sample_records(), level=19):
        print(path)
