-- The tables beside this file, as Sail 0.7.2 wrote them: a writer other than deltalake and pyiceberg.
-- Iceberg records full paths, so the tests put them back at s3://bucket/sail.
CREATE TABLE d (n BIGINT, part INT, s STRUCT<x: DOUBLE, k: STRING>, y STRING) USING delta PARTITIONED BY (part)
  LOCATION 's3://bucket/sail/delta'
  TBLPROPERTIES ('delta.enableDeletionVectors' = 'true', 'delta.columnMapping.mode' = 'name');
INSERT INTO d (n, part, s, y)
  SELECT id, id % 2, named_struct('x', id / 4, 'k', CAST(id % 3 AS STRING)), IF(id % 5 < 2, 'a', 'b') FROM range(20);
CREATE TABLE i (n BIGINT, part INT, s STRUCT<x: DOUBLE, k: STRING>, y STRING) USING iceberg PARTITIONED BY (part)
  LOCATION 's3://bucket/sail/iceberg' TBLPROPERTIES ('format-version' = '2', 'write.merge.mode' = 'merge-on-read');
INSERT INTO i (n, part, s, y) SELECT n, part, s, y FROM d;
CREATE TABLE e (n BIGINT, y STRING) USING iceberg
  LOCATION 's3://bucket/sail/equality' TBLPROPERTIES ('format-version' = '2', 'write.delete.mode' = 'merge-on-read');
INSERT INTO e SELECT n, y FROM d;
DELETE FROM d WHERE n % 7 = 3;
MERGE INTO i USING (SELECT id FROM range(20) WHERE id % 7 = 3) gone ON n = gone.id WHEN MATCHED THEN DELETE;
DELETE FROM e WHERE n % 7 = 3
