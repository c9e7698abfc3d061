SELECT 'post' AS type, CAST(id AS TEXT) AS id, 'like' AS kind, MAX(COALESCE(thumbCount, 0), 0) AS count FROM blog
UNION ALL
SELECT k.type, substr(t.name, length(k.type) + 2), k.kind,
    MAX(COALESCE(json_extract('[' || t.counts || ']', '$[' || k.place || ']'), 0), 0)
FROM (
    SELECT t.name AS type, k.value AS kind, p.key AS place
    FROM thumbup_type t, json_each(t.definition, '$.kinds') k, json_each(t.definition, '$.places') p
    WHERE p.value = replace(k.value, char(65039), '')
) k CROSS JOIN thumbup_target t ON t.name > k.type || ':' AND t.name < k.type || ';'
