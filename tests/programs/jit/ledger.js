// For Node, with --allow-natives-syntax: an optimised function between two interpreted ones.
const v8 = (call) => new Function("f", `%${call}(f)`);

function post(fails) {
  if (fails) process.abort();
  return 1;
}

function close(fails) {
  let sum = 0;
  for (let i = 0; i < 3; i++) sum += post(fails); // @close
  return sum;
}

function audit(fails) {
  return close(fails) + 1;
}

if (!process.argv.includes("deoptimise")) v8("NeverOptimizeFunction")(post);
else v8("PrepareFunctionForOptimization")(post);
v8("PrepareFunctionForOptimization")(close);
audit(false);
v8("OptimizeFunctionOnNextCall")(close);
audit(false);
// V8 buffers its jitdump, and these push the functions above out of the buffer.
for (let i = 0; i < 200; i++) new Function(`return ${i}`)();
audit(true);
