"""CPU seconds of one epoch of an LSTM module, and of whole default fits.

    python benchmarks/vambn_speed.py

The baseline is stated, not rerun: docker-vambn takes 2.2 CPU seconds for the same epoch
(1,312 subjects x 16 visits x 24 variables, batches of 127) on a two-core machine of this kind.
"""

import time

import numpy as np

import synthlong as sl
from synthlong.generators.grid import Cube, fit_grid
from synthlong.generators.vambn.compression import plan_compressor
from synthlong.generators.vambn.settings import VARIANTS, choose_settings

BASELINE, EPOCHS = 2.2, 30

if __name__ == "__main__":
    real, rng = sl.simulate_nutrition(), np.random.default_rng(0)
    cube = Cube(real.schema, real.panel, fit_grid(real.schema, real.panel))
    places = [real.schema.place(name) for name in sl.donald_modules()["NUTRI"]]
    for preset, epochs in [("paper", 1), ("paper", EPOCHS), ("default", EPOCHS)]:
        settings = choose_settings(
            "mt", preset, {"epochs": epochs, "patience": 0, "batch_size": 127}
        )
        module = plan_compressor("NUTRI", places, cube, "mt", settings)
        start = time.process_time()
        module.train(cube, rng, "cpu")
        seconds = (time.process_time() - start) / epochs
        if epochs > 1:  # the first run only loads PyTorch
            print(
                f"one epoch, {preset}: {seconds:.3f} s, {BASELINE / seconds:.0f} times the "
                "baseline's speed"
            )
    for variant in VARIANTS:
        start = time.process_time()
        sl.Vambn(variant, device="cpu").fit(real, seed=0)
        print(f"a default fit, {variant}: {time.process_time() - start:.0f} s")
