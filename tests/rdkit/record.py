"""Records RDKit's atoms and bonds, with the features of the Open Graph Benchmark.

    python record.py molecules.smi > molecules.tsv

Each argument is a file with a SMILES at the start of each line, or a CSV file with a header and the SMILES first.
A row of the output is the SMILES, its atoms and its bonds. Both are empty if RDKit refuses the molecule.
"""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from rdkit import Chem, RDLogger, rdBase

CHIRALITIES = ["CHI_UNSPECIFIED", "CHI_TETRAHEDRAL_CW", "CHI_TETRAHEDRAL_CCW", "CHI_OTHER"]
HYBRIDIZATIONS = ["SP", "SP2", "SP3", "SP3D", "SP3D2"]
BONDS = ["SINGLE", "DOUBLE", "TRIPLE", "AROMATIC"]
STEREO = ["STEREONONE", "STEREOZ", "STEREOE", "STEREOCIS", "STEREOTRANS", "STEREOANY"]


def category(known: Sequence[object], value: object) -> int:
    """The position of a value. All others share the one after the last."""
    return known.index(value) if value in known else len(known)


def atom_features(atom: Chem.Atom) -> list[int]:
    return [
        category(range(1, 119), atom.GetAtomicNum()) + 1,
        category(CHIRALITIES, str(atom.GetChiralTag())),
        category(range(11), atom.GetTotalDegree()),
        category(range(-5, 6), atom.GetFormalCharge()) - 5,
        category(range(9), atom.GetTotalNumHs()),
        category(range(5), atom.GetNumRadicalElectrons()),
        category(HYBRIDIZATIONS, str(atom.GetHybridization())),
        int(atom.GetIsAromatic()),
        int(atom.IsInRing()),
    ]


def bond_features(bond: Chem.Bond) -> list[int]:
    return [
        bond.GetBeginAtomIdx(),
        bond.GetEndAtomIdx(),
        category(BONDS, str(bond.GetBondType())),
        category(STEREO, str(bond.GetStereo())),
        int(bond.GetIsConjugated()),
    ]


def cell(rows: Iterable[list[int]]) -> str:
    return " ".join(",".join(map(str, row)) for row in rows)


def main() -> None:
    RDLogger.DisableLog("rdApp.*")
    print(f"smiles\tatoms by RDKit {rdBase.rdkitVersion}\tbonds")
    for path in map(Path, sys.argv[1:]):
        for line in path.read_text().splitlines()[path.suffix == ".csv" :]:
            smiles = line.replace(",", " ").split()[0]
            molecule = Chem.MolFromSmiles(smiles)
            atoms = molecule.GetAtoms() if molecule else []
            bonds = molecule.GetBonds() if molecule else []
            print(smiles, cell(map(atom_features, atoms)), cell(map(bond_features, bonds)), sep="\t")


if __name__ == "__main__":
    main()
