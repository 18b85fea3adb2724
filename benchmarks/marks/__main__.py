"""The photo mark's tables.

PYTHONPATH=tests python benchmarks/marks TABLE PHOTO_OR_FOLDER...

edits      found, id read and wrong bits after each edit, beside RivaGAN and DWT-DCT-SVD. It resumes
averaging  removing and forging the mark with no key
cloak      the mark and the cloak, alone and together. Give it portraits
alarms     false alarms of the whole search
"""

import argparse
from pathlib import Path

import alarms
import averaging
import robustness
import with_cloak

TABLES = {"edits": robustness, "averaging": averaging, "cloak": with_cloak, "alarms": alarms}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", choices=TABLES)
    parser.add_argument("photos", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, default=Path("out/marks"), help="keeps each photo's results")
    parser.add_argument("--model", help="the diffusion model that regenerates the photos")
    parser.add_argument("--editor", help="an InstructPix2Pix model, such as timbrooks/instruct-pix2pix")
    parser.add_argument("--peers-every", type=int, default=1, help="the peers' slow rows take every nth photo")
    parser.add_argument("--keys", type=int, default=200, help="for each photo, in the table of false alarms")
    args = parser.parse_args()
    TABLES[args.table].run(args)


if __name__ == "__main__":
    main()
