SELECT CONVERT('post' USING utf8mb4) COLLATE $exact AS type, CONVERT(id USING utf8mb4) COLLATE $exact AS id,
    CONVERT('like' USING utf8mb4) COLLATE $exact AS kind, GREATEST(CAST(COALESCE(thumbCount, 0) AS SIGNED), 0) AS count
FROM blog
UNION ALL
SELECT CONVERT(y.name USING utf8mb4) COLLATE $exact, CONVERT(SUBSTRING(t.name, LENGTH(y.name) + 2) USING utf8mb4) COLLATE $exact,
    CONVERT(k.kind USING utf8mb4) COLLATE $exact,
    GREATEST(CAST(SUBSTRING_INDEX(SUBSTRING_INDEX(CONCAT(t.counts, ',0'), ',', p.place), ',', -1) AS SIGNED), 0)
FROM thumbup_type y
JOIN JSON_TABLE(y.definition, '$.kinds[*]' COLUMNS (kind VARCHAR(128) CHARACTER SET utf8mb4 PATH '$')) k
JOIN JSON_TABLE(y.definition, '$.places[*]'
    COLUMNS (place FOR ORDINALITY, plain VARCHAR(128) CHARACTER SET utf8mb4 PATH '$')) p
    ON CAST(p.plain AS BINARY) = REPLACE(CAST(k.kind AS BINARY), UNHEX('EFB88F'), '')
JOIN thumbup_target t ON t.name > CONCAT(y.name, ':') AND t.name < CONCAT(y.name, ';')
