"""The notations of Rh: Wiener's ``R1r``, ``DCe/dce``, and the antigens present, ``DCce``.

Each names what a person's red cells show. A genotype written so is only the most probable one.
"""

import re
import unicodedata
from collections.abc import Iterable

ALLELES = (("C", "c"), ("D", "d"), ("E", "e"))
_WIENER = {
    **{"r0": "Dce", "ro": "Dce", "r1": "DCe", "r2": "DcE", "rz": "DCE"},
    **{"r": "dce", "r'": "dCe", "r''": "dcE", "ry": "dCE"},
}
_HAPLOTYPE = re.compile(r"r(?:[0o12zy]|''?)?", re.IGNORECASE)
_PRIMES = str.maketrans({"′": "'", "\u2019": "'", '"': "''", "”": "''"})


class RhNotation:
    """What a table's labels leave unsaid depends on its other labels."""

    def __init__(self, labels: Iterable[str]) -> None:
        lists = [text for text in map(_bare, labels) if re.fullmatch("[CcDdEe]{2,}", text)]
        # Beside CCDee, ccee lacks D. Beside ccdee, or where nobody has D, it was not typed for it.
        self._omits_d = "D" in "".join(lists) and "d" not in "".join(lists)
        # Beside ccDee, ccDE was typed without anti-e. Beside Dce, DcE lacks e.
        self._doubles = any(re.search(r"([CcEe])\1", text) for text in lists)

    def antigens(self, label: str) -> str:
        """The label as signed antigens, such as ``C+c-E-e+D+``, or as it is if it is in none."""
        text = _bare(label)
        letters, named = _HAPLOTYPE.subn(lambda found: _WIENER[found[0].lower()], text)
        present, is_genotype = set(letters) - {"/"}, named > 1 or "/" in text
        if (
            named == 1
            or present - set("CcDdEe")
            or not (present & set("Cc") and present & set("Ee"))
        ):
            return label
        absent = "-" if is_genotype or not self._doubles else ""
        signed = [
            name + sign
            for name in "CcEe"
            if (sign := "+" if name in present else "-" if 2 * name.swapcase() in text else absent)
        ]
        lacks_d = "d" in present or is_genotype or self._omits_d
        return "".join(signed) + ("D+" if "D" in present else "D-" * lacks_d)


def _bare(label: str) -> str:
    return re.sub(r"[\s_(),;]", "", unicodedata.normalize("NFKC", label).translate(_PRIMES))
