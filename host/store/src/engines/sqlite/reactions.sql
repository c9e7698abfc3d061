SELECT 'post' AS type, CAST(b.id AS TEXT) AS id, 'like' AS kind, CAST(r.userId AS TEXT) AS user_id,
    strftime('%Y-%m-%d %H:%M:%f', r.createTime) AS reacted_at
FROM blog b JOIN thumb r ON r.blogId = b.id
UNION ALL
SELECT 'post', CAST(b.id AS TEXT), 'like', r.userId, strftime('%Y-%m-%d %H:%M:%f', r.createTime / 1000.0, 'unixepoch')
FROM blog b JOIN thumbup_reaction r ON r.target = b.id
UNION ALL
SELECT k.type, substr(t.name, length(k.type) + 2), k.kind, r.userId,
    strftime('%Y-%m-%d %H:%M:%f', r.createTime / 1000.0, 'unixepoch')
FROM (
    SELECT t.name AS type, k.value AS kind, p.key AS place
    FROM thumbup_type t, json_each(t.definition, '$.kinds') k, json_each(t.definition, '$.places') p
    WHERE p.value = replace(k.value, char(65039), '')
) k CROSS JOIN thumbup_target t CROSS JOIN thumbup_reaction r
WHERE t.name > k.type || ':' AND t.name < k.type || ';' AND r.target = t.id AND r.kind = k.place
