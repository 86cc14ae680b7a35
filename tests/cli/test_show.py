def test_show_tells_what_fit_found(run, run_json, shop):
    fitted = run_json("fit shop.csv --target buys --drop spend --hidden 8 --solver lbfgs -o m")
    shown = run_json("show m")
    assert all(shown[key] == fitted[key] for key in ("task", "scores", "baseline", "stop_reason", "layers"))
    assert (shown["classes"], shown["solver"]) == (["no", "yes"], "lbfgs")
    assert shown["n_weights"] == (4 + 1) * 8 + 8 + 1
    assert [column["type"] for column in shown["columns"]] == ["ignored", "number", "category"]
    assert shown["columns"][1]["high"] == shop["age"].max()
    text = run("show m").stdout
    assert "4 in -> 8 relu -> 1 logistic, with 49 weights" in text
    assert f"{fitted['scores']['log_loss']:.4f}" in text
