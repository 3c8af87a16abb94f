//! The commands that carry a risk, as data.
//!
//! A rule is the program and a pattern. In a pattern, a plain word is the next operand, `-x` is an
//! option that must be given and `!-x` one that must not. `a|b` is either; a final `*` is any ending.

pub type Rules = &'static [(&'static str, &'static str)];

pub const ERASES: Rules = &[
    ("git", "clean -f|--force !-n"),
    ("git", "checkout|switch -f|--force|--discard-changes"),
    ("git", "restore !-S|--staged"),
    ("git", "restore -W|--worktree"),
    ("git", "rm -f|--force !--cached !-n"),
];

pub const DESTRUCTIVE: Rules = &[
    ("git", "branch -D"),
    ("git", "branch -d|--delete -f|--force"),
    ("git", "stash drop|clear"),
    ("git", "reflog expire|delete|drop !-n"),
    ("git", "filter-branch|filter-repo !--analyze"),
    ("git", "update-ref -d"),
    ("git", "prune !-n"),
    ("mkfs|mkfs.*|mke2fs|mkswap|wipefs|blkdiscard|shred", "*"),
    ("fdisk|sfdisk|parted", "/dev/* !-l|--list"),
    ("lvremove|vgremove|pvremove|shutdown|reboot|halt|poweroff|dropdb", ""),
    ("zfs|zpool", "destroy"),
    ("systemctl", "poweroff|reboot|halt|kexec"),
    ("crontab", "-r"),
    ("mysqladmin|mariadb-admin", "drop"),
    ("redis-cli|valkey-cli", "flushall|flushdb|FLUSHALL|FLUSHDB"),
    ("rails|rake", "db:drop*|db:reset|db:purge"),
    ("prisma", "migrate reset"),
    ("docker|podman|nerdctl", "system|volume|image|container|network|builder|buildx prune"),
    ("docker|podman|nerdctl", "volume rm|remove"),
    ("docker|podman|nerdctl", "compose down -v|--volumes"),
    ("docker-compose", "down -v|--volumes"),
];

pub const OUTWARD: Rules = &[
    ("git", "push|send-email|send-pack !-n"),
    ("git", "lfs|subtree|svn push|dcommit"),
    ("hg", "push"),
    ("jj", "git push"),
    ("svn", "commit|ci"),
    ("cargo", "publish|yank !-n"),
    ("cargo", "owner -a|--add|-r|--remove"),
    ("npm|pnpm|yarn|bun", "publish|unpublish|deprecate"),
    ("npm|pnpm", "dist-tag|owner add|rm"),
    ("npm|pnpm|yarn|bun", "run deploy|deploy:*"),
    ("yarn", "npm publish"),
    ("yarn|make|just|mvn|mvnw|cap|kamal", "deploy !-n"),
    ("uv|poetry|hatch|flit|pdm|maturin|lerna|changeset|vsce|deno|jsr|gradle|gradlew", "publish"),
    ("twine|maturin", "upload"),
    ("gem|nuget", "push|yank"),
    ("dotnet", "nuget push|delete"),
    ("mix", "hex.publish"),
    ("docker|podman|nerdctl|docker-compose", "push"),
    ("docker|podman|nerdctl", "image|manifest|compose push"),
    ("docker", "build|buildx --push"),
    ("gh|glab", "* create|new|edit|update|delete*|close|reopen|merge|comment|note|review|approve"),
    ("gh|glab", "* ready|lock|unlock|transfer|upload|fork|rename|archive|sync|add|remove|pin"),
    ("gh|glab", "workflow|run|ci run|rerun|retry|cancel|enable|disable"),
    ("gh|glab", "secret|variable set"),
    ("kubectl|oc", "apply|create|delete|edit|patch|replace|scale|autoscale|set|label|annotate"),
    ("kubectl|oc", "drain|cordon|uncordon|taint|expose|run|exec|cp"),
    ("kubectl|oc", "rollout restart|undo|pause|resume"),
    ("helm", "install|upgrade|uninstall|delete|rollback|push"),
    ("terraform|tofu|terragrunt", "apply|destroy|import|taint|untaint|force-unlock"),
    ("terraform|tofu|terragrunt", "state rm|mv|push"),
    ("pulumi", "up|update|destroy"),
    ("cdk|sam|serverless|sls|fly|flyctl|netlify|firebase|wrangler", "deploy|destroy|publish"),
    ("wrangler", "pages|versions deploy"),
    ("vercel", "deploy|promote|rollback|remove|rm"),
    ("railway", "up"),
    ("ansible-playbook", "* !-C|--check|--syntax-check|--list-tasks|--list-hosts"),
    ("aws", "s3 rm|mv|mb|rb"),
    ("aws", "* create-*|delete-*|put-*|update-*|modify-*|terminate-*|run-*|start-*|stop-*"),
    ("aws", "* attach-*|detach-*|send-*|reboot-*|register-*|authorize-*|deploy|publish*|invoke"),
    ("gsutil", "rm|mv|mb|rb"),
    ("mail|mailx|sendmail|mutt|msmtp|swaks", ""),
];

/// The verbs that change something, for programs whose verb comes after any number of nouns.
pub const CLOUD_VERBS: &str =
    "create|delete|update|deploy|start|stop|restart|submit|upload|up|rm|ssh|scp|add-*|remove-*";

/// Options that take a value, which must not be taken for an operand.
pub const VALUED: Rules = &[
    ("git", "-C -c -e -m -b -B -o --git-dir --work-tree --namespace --exclude --source"),
    ("cargo", "-C -Z -p --config --color"),
    ("npm|yarn|bun", "-w -C --workspace --prefix --registry --cwd"),
    ("pnpm", "-C -F --dir --filter"),
    ("make|just", "-C -f"),
    ("docker|podman|nerdctl|docker-compose", "-H -f -p --host --context --file --profile"),
    ("gh|glab", "-R -X -f -F -H -q --repo --method --field --raw-field --header --jq"),
    ("kubectl|oc|helm", "-n -s -f --namespace --context --kube-context --kubeconfig --server"),
    ("pulumi", "-C -s --cwd --stack"),
    ("aws", "--profile --region --endpoint-url --output --exclude --include"),
    ("redis-cli|valkey-cli", "-h -p -a -n -u"),
    ("mysqladmin|mariadb-admin", "-h -u -P"),
    ("scp|sftp", "-P -i -o -F -J"),
    ("rsync", "-e --rsh --exclude --include --filter"),
    (
        "curl",
        "-d -F -T -X -H -o -u -A -b -c -e -m -w -x -D -K -E -r -C --data --data-raw --data-binary \
         --data-ascii --data-urlencode --json --form --form-string --upload-file --request --url \
         --header --output --user --user-agent --cookie --cookie-jar --max-time --write-out \
         --connect-timeout --retry --retry-delay --proxy --noproxy --cacert --cert --key \
         --resolve --unix-socket --dump-header --referer --max-redirs --limit-rate \
         --retry-max-time --oauth2-bearer --range --config --stderr --trace --trace-ascii",
    ),
    (
        "wget",
        "-O -o -P -T -t -U --post-data --post-file --body-data --body-file --method --header \
         --output-document --timeout --tries",
    ),
];
