-- name: keep_reserve
SELECT keep_reserve($1, $2)

-- name: release_reserve
SELECT release_reserve()
