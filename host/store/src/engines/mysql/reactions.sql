SELECT CONVERT('post' USING utf8mb4) COLLATE $exact AS type, CONVERT(b.id USING utf8mb4) COLLATE $exact AS id,
    CONVERT('like' USING utf8mb4) COLLATE $exact AS kind, CONVERT(r.userId USING utf8mb4) COLLATE $exact AS user_id,
    CAST(r.createTime AS DATETIME(3)) AS reacted_at
FROM blog b JOIN thumb r ON r.blogId = b.id
UNION ALL
SELECT CONVERT('post' USING utf8mb4) COLLATE $exact, CONVERT(b.id USING utf8mb4) COLLATE $exact,
    CONVERT('like' USING utf8mb4) COLLATE $exact, CONVERT(r.userId USING utf8mb4) COLLATE $exact,
    CAST(FROM_UNIXTIME(r.createTime / 1000) AS DATETIME(3))
FROM blog b JOIN thumbup_reaction r ON r.target = b.id
UNION ALL
SELECT CONVERT(y.name USING utf8mb4) COLLATE $exact, CONVERT(SUBSTRING(t.name, LENGTH(y.name) + 2) USING utf8mb4) COLLATE $exact,
    CONVERT(k.kind USING utf8mb4) COLLATE $exact, CONVERT(r.userId USING utf8mb4) COLLATE $exact,
    CAST(FROM_UNIXTIME(r.createTime / 1000) AS DATETIME(3))
FROM thumbup_type y
JOIN JSON_TABLE(y.definition, '$.kinds[*]' COLUMNS (kind VARCHAR(128) CHARACTER SET utf8mb4 PATH '$')) k
JOIN JSON_TABLE(y.definition, '$.places[*]'
    COLUMNS (place FOR ORDINALITY, plain VARCHAR(128) CHARACTER SET utf8mb4 PATH '$')) p
    ON CAST(p.plain AS BINARY) = REPLACE(CAST(k.kind AS BINARY), UNHEX('EFB88F'), '')
JOIN thumbup_target t ON t.name > CONCAT(y.name, ':') AND t.name < CONCAT(y.name, ';')
JOIN thumbup_reaction r ON r.target = t.id AND r.kind = p.place - 1
