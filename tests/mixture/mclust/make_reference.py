"""Rewrite reference.json by running R's mclust on the tables of `oracles.reference_tables`.

Run from the tests folder: python -m mixture.mclust.make_reference
"""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from mixture.oracles import reference_tables

SCRIPT = """
suppressMessages(library(mclust))
table <- as.matrix(read.csv(commandArgs(TRUE)[1], header = FALSE))
labels <- table[, 1]
X <- table[, -1]
for (shape in if (is.null(dim(X))) c("E", "V") else mclust.options("emModelNames")) {
  fit <- me(data = X, modelName = shape, z = unmap(labels))
  count <- nMclustParams(shape, NCOL(X), length(unique(labels)))
  cat(shape, format(fit$loglik, digits = 12), count, "\\n")
}
"""

if __name__ == "__main__":
    reference = {}
    with tempfile.TemporaryDirectory() as folder:
        script, data = Path(folder, "fit.R"), Path(folder, "data.csv")
        script.write_text(SCRIPT)
        for name, (X, labels) in reference_tables().items():
            np.savetxt(data, np.c_[labels, X], delimiter=",")
            lines = subprocess.check_output(["Rscript", script, data], text=True).splitlines()
            reference[name] = {
                shape: {"log_likelihood": float(value), "parameters": int(count)}
                for shape, value, count in map(str.split, lines)
            }
    Path(__file__).with_name("reference.json").write_text(json.dumps(reference, indent=1) + "\n")
