"""A copy of the real cptac package with made-up `bcm` files, so that its loaders run without a network.

Put the folder that `seed_cptac` returns first on PYTHONPATH, with DECOMIX_OFFLINE=1.
"""

import gzip
import re
import shutil
from importlib.util import find_spec
from pathlib import Path

# These cohorts' RNA files hold only tumours, under bare patient ids; GBM's holds only tumours too.
BARE_RNA_IDS = ("brca", "coad", "ov")


def seed_cptac(folder, cohorts):
    """`cohorts` maps a cohort to {"protein": frame, "rna": frame}, in log2.

    A frame has gene symbols first, then samples; normals end in .N, and are left out where the real cohort has none.
    """
    package = Path(folder) / "cptac"
    shutil.copytree(Path(find_spec("cptac").origin).parent, package, ignore=shutil.ignore_patterns("data"))
    index = ["description\tfilename\tchecksum"]
    for cohort, frames in cohorts.items():
        loader = (package / "cancers" / "bcm" / f"bcm{cohort}.py").read_text()
        data = package / "data" / f"bcm-{cohort}"
        data.mkdir(parents=True)
        symbols = dict.fromkeys(gene for frame in frames.values() for gene in frame.to_series(0))
        # The loaders fail unless the mapping lists more genes than the data, as the real one does.
        ids = {gene: f"ENSG{number:011}.1" for number, gene in enumerate([*symbols, "UNMEASURED"])}
        files = {
            "gencode.v34.basic.annotation-mapping.txt.gz": "gene\tgene_name\n"
            + "".join(f"{ids[gene]}\t{gene}\n" for gene in ids)
        }
        if "protein" in frames:
            for name in set(re.findall(r'"(\w+_proteomics_gene_abundance\w+\.txt\.gz)"', loader)):
                samples = [
                    sample for sample in frames["protein"].columns[1:] if sample.endswith(".N") == ("Normal" in name)
                ]
                files[name] = _text(
                    frames["protein"], ids, samples, ["idx", *(sample.removesuffix(".N") for sample in samples)]
                )
        if "rna" in frames:
            normals = cohort not in (*BARE_RNA_IDS, "gbm")
            samples = [sample for sample in frames["rna"].columns[1:] if normals or not sample.endswith(".N")]
            suffixed = [sample[:-2] + "_A" if sample.endswith(".N") else sample + "_T" for sample in samples]
            name = re.search(r'"transcriptomics" *: *"(.*?)"', loader)[1]
            files[name] = _text(frames["rna"], ids, samples, samples if cohort in BARE_RNA_IDS else suffixed)
        for name, text in files.items():
            (data / name).write_bytes(gzip.compress(text.encode(), compresslevel=1))
            index.append(f"bcm-{cohort}-{'proteomics' if 'proteomics' in name else 'transcriptomics'}\t{name}\t0")
    (package / "data" / "index.tsv").write_text("\n".join(index) + "\n")
    return Path(folder)


def _text(frame, ids, samples, header):
    rows = frame.select(frame.to_series(0).replace_strict(ids), *samples)
    return "\t".join(header) + "\n" + rows.write_csv(separator="\t", include_header=False, null_value="NA")
