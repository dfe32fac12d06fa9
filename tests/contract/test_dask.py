def test_a_cluster_gives_the_same_result_and_rows(case, cluster, tmp_path):
    case.assert_unchanged(tmp_path / "rows.parquet", scheduler=cluster.scheduler_address)
    assert [path.name for path in tmp_path.iterdir()] == ["rows.parquet"] * case.writes
