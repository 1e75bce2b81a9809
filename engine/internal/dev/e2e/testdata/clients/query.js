// Runs each argument with Snowflake's Node driver, and prints its rows as one line of JSON.

// The driver would probe the cloud providers' metadata addresses as soon as it is loaded.
process.env.SNOWFLAKE_DISABLE_PLATFORM_DETECTION = "true";
process.env.SNOWFLAKE_DISABLE_MINICORE = "true";
const snowflake = require("snowflake-sdk");
snowflake.configure({ disableOCSPChecks: true, logLevel: "OFF" });

const connection = snowflake.createConnection({
  accessUrl: process.env.SNOWFLAKE_URL,
  account: process.env.SNOWFLAKE_ACCOUNT,
  username: process.env.SNOWFLAKE_USER,
  authenticator: "SNOWFLAKE_JWT",
  privateKeyPath: process.env.SNOWFLAKE_PRIVATE_KEY_FILE,
  warehouse: process.env.SNOWFLAKE_WAREHOUSE,
  rowMode: "array",
  fetchAsString: ["Number", "Date", "Boolean", "JSON"],
  representNullAsStringNull: false,
});

function run(sqlText) {
  return new Promise((resolve) =>
    connection.execute({ sqlText, complete: (error, _, rows) => resolve(error ? [[String(Number(error.code))]] : rows) }),
  );
}

connection.connect(async (error) => {
  if (error) throw error;
  for (const statement of process.argv.slice(2)) console.log(JSON.stringify(await run(statement)));
  connection.destroy(() => {});
});
