import java.util.concurrent.*;

/**
 * java ExecutorBench.java PRODUCERS WORKERS TASKS [array]: the JDK's side of executor_bench.c, with
 * a LinkedBlockingQueue, or with an ArrayBlockingQueue that can hold every task.
 */
public class ExecutorBench {
    private static final int WARM_UP_ROUNDS = 5;
    private static final int WARM_UP_TASKS = 500_000;
    private static final Runnable NOTHING = () -> {};

    private static double measure(int producers, int workers, int tasks, boolean array)
            throws InterruptedException {
        BlockingQueue<Runnable> queue =
            array ? new ArrayBlockingQueue<>(tasks) : new LinkedBlockingQueue<>();
        var pool = new ThreadPoolExecutor(workers, workers, 0, TimeUnit.SECONDS, queue);
        pool.prestartAllCoreThreads();
        int each = tasks / producers;
        Thread[] threads = new Thread[producers];

        long start = System.nanoTime();
        for (int i = 0; i < producers; i++) {
            threads[i] = new Thread(() -> {
                for (int n = 0; n < each; n++) pool.execute(NOTHING);
            });
            threads[i].start();
        }
        for (Thread thread : threads) thread.join();
        pool.shutdown();
        pool.awaitTermination(1, TimeUnit.DAYS);
        long elapsed = System.nanoTime() - start;

        if (pool.getCompletedTaskCount() != (long) each * producers)
            throw new IllegalStateException("tasks went missing");
        return pool.getCompletedTaskCount() * 1e9 / elapsed;
    }

    public static void main(String[] args) throws InterruptedException {
        boolean array = args.length == 4 && args[3].equals("array");
        if (args.length != 3 && !array) {
            System.err.println("usage: ExecutorBench PRODUCERS WORKERS TASKS [array]");
            System.exit(1);
        }
        int producers = Integer.parseInt(args[0]);
        int workers = Integer.parseInt(args[1]);
        // Whole rounds, so that the JIT has also seen workers start and end.
        for (int i = 0; i < WARM_UP_ROUNDS; i++) measure(producers, workers, WARM_UP_TASKS, array);
        double rate = measure(producers, workers, Integer.parseInt(args[2]), array);
        System.out.println("{\"rate\": " + Math.round(rate) + "}");
    }
}
