import numpy as np
import pytest

import decomix
from experiments import profiles, write_inputs


def simulate(tmp_path, **options):
    write_inputs(tmp_path)
    return decomix.simulate_mixtures(
        tmp_path / "sorted.tsv", labels=tmp_path / "samples.tsv", scale="linear", **options
    )


def test_mixtures_follow_their_truth_at_any_thread_count(tmp_path):
    one, three = (simulate(tmp_path, seed=5, threads=threads) for threads in (1, 3))
    np.testing.assert_array_equal(one.table.values, three.table.values)
    np.testing.assert_allclose(one.truth.values.sum(axis=0), 1)
    assert np.abs(np.log(one.table.values / (profiles() @ one.truth.values))).mean() < 0.1
    assert not np.array_equal(one.truth.values, simulate(tmp_path, seed=6).truth.values)


def test_tumour_takes_its_share_and_noise_has_its_size(tmp_path):
    assert simulate(tmp_path, tumour=0.7, samples=500).truth.values.sum(axis=0).mean() == pytest.approx(0.3, abs=0.02)
    ratios = simulate(tmp_path, noise=0.5).table.values / simulate(tmp_path).table.values
    assert np.log2(ratios).std() == pytest.approx(0.5, abs=0.02)


def test_dropout_takes_low_values_or_whole_plexes(tmp_path):
    whole = simulate(tmp_path).table.values
    lost = np.isnan(simulate(tmp_path, dropout=0.3).table.values)
    assert lost.mean() == pytest.approx(0.3, abs=0.01)
    assert np.median(whole[lost]) < np.median(whole[~lost]) / 2
    plexes = np.isnan(simulate(tmp_path, dropout=0.3, dropout_by="plex").table.values).reshape(240, 10, 10)
    assert plexes.mean() == pytest.approx(0.3, abs=0.03)
    assert (plexes.all(axis=2) == plexes.any(axis=2)).all()


def test_replicates_are_drawn_from_lm7c_but_not_from_lm9(shared):
    made = decomix.simulate_mixtures("LM7c", samples=5)
    assert made.table.values.shape[0] > 9000
    assert len(made.truth.cell_types) == 7
    with pytest.raises(decomix.InputError, match="no abundance profiles"):
        decomix.simulate_mixtures("LM9")
