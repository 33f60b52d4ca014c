// PocketBase runs this as a migration. It turns the request log off, makes the users, and prints
// a token for the superuser and then for each user who is signed in.

migrate((app) => {
  const settings = app.settings();
  settings.logs.maxDays = 0;
  app.save(settings);

  const superuser = new Record(app.findCollectionByNameOrId("_superusers"));
  superuser.setEmail("admin@example.org");
  superuser.setRandomPassword();
  app.save(superuser);
  console.log("token=" + superuser.newAuthToken());

  // They share one password hash, because making each its own would take ten minutes.
  const insert = `
    WITH RECURSIVE count (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM count WHERE n + 1 < {:users})
    INSERT INTO users (id, email, name, verified, password, tokenKey, created, updated)
    SELECT printf('user%011d', n), 'user' || n || '@example.org', 'User ' || n, TRUE, password,
      hex(randomblob(25)), created, updated
    FROM count, _superusers`;
  app.db().newQuery(insert).bind({ users: Number($os.getenv("USERS")) }).execute();
  for (let user = 0; user < Number($os.getenv("SESSIONS")); user++) {
    const record = app.findAuthRecordByEmail("users", `user${user}@example.org`);
    console.log("token=" + record.newAuthToken());
  }
});
